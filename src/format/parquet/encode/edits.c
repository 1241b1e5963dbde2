#include "format/parquet/encode/edits.h"

#include "column/batch.h"
#include "column/cast/cast.h"
#include "format/parquet/encode/shred.h"

size_t pq_edits_deletes(const pq_edits *edits) {
    size_t deletes = 0;
    for (size_t i = 0; i < edits->count; i++) deletes += edits->sources[i] == PQ_EDIT_DELETE;
    return deletes;
}

/* Inlined for the common widths, so that a comparison is no call. 0 stands for any. */
static inline bool any_differs(const pq_edits *edits, const col_array *stored, const uint32_t *codes, size_t first_row,
                               size_t width) {
    pq_dense old = pq_dense_view(stored, 0, stored->length);
    pq_dense fresh = pq_dense_view(edits->values, 0, edits->values->length);
    for (size_t i = 0; i < edits->count; i++) {
        size_t row = codes ? codes[edits->rows[i] - first_row] : edits->rows[i] - first_row;
        size_t source = edits->sources[i];
        bool was_null = row >= old.count || col_is_null(stored, row);
        if (was_null != col_is_null(edits->values, source)) return true;
        if (was_null) continue;
        if (width ? memcmp(old.data + row * width, fresh.data + source * width, width) != 0
                  : !span_equal(pq_dense_at(&old, row), pq_dense_at(&fresh, source))) {
            return true;
        }
    }
    return false;
}

bool pq_edits_change(const pq_edits *edits, const col_array *stored, const uint32_t *codes, size_t first_row) {
    switch (col_value_width(stored->field)) {
    case 4: return any_differs(edits, stored, codes, first_row, 4);
    case 8: return any_differs(edits, stored, codes, first_row, 8);
    default: return any_differs(edits, stored, codes, first_row, 0);
    }
}

parka_status pq_edits_apply(const pq_edits *edits, const col_array *from, size_t first_row, col_array *out,
                            parka_error *err) {
    size_t next = 0;
    for (size_t i = 0; i < edits->count; i++) {
        size_t row = edits->rows[i] - first_row;
        TRY(col_append_range(out, from, next, row - next, err));
        if (edits->sources[i] != PQ_EDIT_DELETE) TRY(col_append_range(out, edits->values, edits->sources[i], 1, err));
        next = row + 1;
    }
    TRY(col_append_range(out, from, next, from->length - next, err));
    return col_append_range(out, edits->values, edits->append_first, edits->append_count, err);
}

parka_status pq_rewrite_convert(pq_column_rewrite *r, parka_error *err) {
    TRY(col_cast(&r->before, pq_rewrite_as_stored(r), COL_CAST_STORED, NULL, err));
    col_relabel(&r->before, r->field);
    return PARKA_OK;
}

static parka_status read_stored(pq_column_rewrite *r, parka_error *err) {
    size_t rows = pq_row_group_rows(r->file, r->row_group);
    if (r->column == COL_ABSENT) {
        TRY(col_init(r->mem, r->field, &r->before, err));
        return col_append_nulls(&r->before, rows, err);
    }
    pq_column *reader;
    TRY(col_init(r->mem, &pq_file_schema(r->file)->children[r->column], &r->before, err));
    TRY(pq_column_open(r->file, r->row_group, r->column, &reader, err));
    bool fits;
    parka_status rc = pq_column_read_within(reader, rows, NULL, pq_rewrite_budget(r), &r->before, &fits, err);
    pq_column_free(reader);
    r->too_large = !fits;
    if (r->too_large) return err_memory(err);
    return rc ? rc : pq_rewrite_convert(r, err);
}

parka_status pq_rewrite_decode(pq_column_rewrite *r, parka_error *err) {
    if (r->after.field) return PARKA_OK;
    TRY(read_stored(r, err));
    TRY(col_init(r->mem, r->field, &r->after, err));
    buf_reserve(&r->after.values, r->before.values.size);
    return pq_edits_apply(r->edits, &r->before, 0, &r->after, err);
}

void pq_rewrite_clear(pq_column_rewrite *r) {
    col_clear(&r->before);
    col_clear(&r->after);
}
