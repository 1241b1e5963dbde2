/* The state of one column's rewrite, and the plain way to apply edits: to rows that have been decoded. patch.h has the
 * ways that spare decoding. */
#pragma once

#include "format/parquet/rewrite.h"
#include "util/budget.h"

/* Whether some row of a flat column differs from the value that replaces it; none may be deleted. The stored rows begin
 * at the row group's `first_row`. They are those of `stored`, or with `codes`, the ones in it that these pick, where a
 * code past its end is a null. */
bool pq_edits_change(const pq_edits *edits, const col_array *stored, const uint32_t *codes, size_t first_row);

/* Appends to `out` the rows of `from`, whose first is the row group's `first_row`, as `edits` leave them. */
parka_status pq_edits_apply(const pq_edits *edits, const col_array *from, size_t first_row, col_array *out,
                            parka_error *err);

/* A stored column, with what it is to become. */
typedef struct {
    mem_pool *mem;
    const pq_write_options *options;
    const col_field *field;
    const pq_file *file;
    size_t row_group, column;
    const pq_edits *edits;
    col_array before, after; /* All its rows, of type `field`, once pq_rewrite_decode has run. */
    bool too_large;          /* For pq_rewrite_decode, which then failed. */
} pq_column_rewrite;

static inline const col_field *pq_rewrite_as_stored(const pq_column_rewrite *r) {
    return r->edits->as_stored ? r->edits->as_stored : r->field;
}

/* Gives `before`, which was read in the stored column's type, the type to be written. */
parka_status pq_rewrite_convert(pq_column_rewrite *r, parka_error *err);

/* What may be decoded at once. Each thread has a column, which it holds before and after its edits. */
static inline size_t pq_rewrite_budget(const pq_column_rewrite *r) {
    return (size_t)MIN(MAX(budget_patched_column(r->mem), 1 << 20), 256 << 20);
}

/* Makes the new chunk of a column that was too large. */
parka_status pq_rewrite_in_batches(pq_column_rewrite *r, pq_chunk **out, parka_error *err);

/* Does nothing the second time. */
parka_status pq_rewrite_decode(pq_column_rewrite *r, parka_error *err);
void pq_rewrite_clear(pq_column_rewrite *r);
