/* A top-level column, read leaf by leaf. A skip only moves `row`: the leaves catch up at the next read. */
#include <inttypes.h>

#include "format/parquet/decode/leaf.h"

struct pq_column {
    const char *path; /* Of its first leaf, for messages. */
    uint64_t row, rows;
    parka_status failure; /* It sticks, since a failed read may leave the leaves at different rows. */
    size_t num_leaves;
    pq_leaf_reader leaves[];
};

parka_status pq_column_open(const pq_file *file, size_t group, size_t column, pq_column **out, parka_error *err) {
    size_t first = file->first_leaves[column];
    size_t count = file->first_leaves[column + 1] - first;
    *out = NULL;
    for (size_t i = first; i < first + count; i++) {
        const pq_stored_chunk *chunk = &file->groups[group].chunks[i];
        parka_status rc = pq_codec_check(chunk->codec, err);
        if (!rc &&
            chunk->num_values / MAX(file->groups[group].rows, 1) > LIMIT_ROW_BYTES / pq_level_bytes(&file->leaves[i]))
            rc = limit_refuse_bytes(err, "a row", LIMIT_ROW_BYTES);
        if (rc) return err_wrap(err, rc, "column '%s'", file->leaves[i].path);
    }
    pq_column *opened = mem_alloc(file->mem, sizeof *opened + count * sizeof *opened->leaves);
    if (!opened) return err_memory(err);
    *opened = (pq_column){.path = file->leaves[first].path, .rows = file->groups[group].rows, .num_leaves = count};
    for (size_t i = 0; i < count; i++) opened->leaves[i] = pq_leaf_start(file, group, first + i);
    *out = opened;
    return PARKA_OK;
}

void pq_column_free(pq_column *column) {
    if (!column) return;
    for (size_t i = 0; i < column->num_leaves; i++) pq_leaf_clear(&column->leaves[i]);
    mem_free(column);
}

parka_status pq_column_skip(pq_column *column, uint64_t rows, parka_error *err) {
    if (column->failure) {
        return err_set(err, column->failure, "column '%s' failed earlier", column->path);
    }
    if (rows > column->rows - column->row) {
        return err_set(err, PARKA_CORRUPT, "%" PRIu64 " rows were asked of column '%s', which has %" PRIu64 " left",
                       rows, column->path, column->rows - column->row);
    }
    column->row += rows;
    return PARKA_OK;
}

/* A member is null wherever its struct is, and one that is required nowhere else. */
static bool nulls_agree(const col_array *parent, const col_array *member, size_t first) {
    if (!member->field->nullable && member->null_count != parent->null_count) return false;
    if (!parent->null_count) return true;
    if (!member->null_count) return false;
    uint8_t orphans = 0;
    for (size_t row = first; row < parent->length; row++) orphans |= member->valid.data[row] > parent->valid.data[row];
    return !orphans;
}

/* Each leaf is sound in itself, but in a damaged file they may disagree on the shape that they share. */
static parka_status check_shape(const col_array *array, size_t first, parka_error *err) {
    bool repeated = col_is_repeated(array->field);
    size_t items = repeated ? (size_t)col_offsets(array)[array->length] : array->length;
    if (array->field->kind == COL_MAP && array->children->children[0].null_count)
        return err_set(err, PARKA_CORRUPT, "map '%s' has a null key", array->field->name);
    for (size_t i = 0; i < array->num_children; i++) {
        if (array->children[i].length != items) {
            return err_set(err, PARKA_CORRUPT, "the members of '%s' differ in length", array->field->name);
        }
        if (!repeated && !nulls_agree(array, &array->children[i], first))
            return err_set(err, PARKA_CORRUPT, "the members of '%s' differ on where it is null", array->field->name);
        TRY(check_shape(&array->children[i], repeated ? (size_t)col_offsets(array)[first] : first, err));
    }
    return PARKA_OK;
}

parka_status pq_column_read_within(pq_column *column, size_t rows, const uint8_t *keep, size_t most_bytes,
                                   col_array *out, bool *fits, parka_error *err) {
    uint64_t first = column->row;
    size_t had = out->length;
    *fits = true;
    TRY(pq_column_skip(column, rows, err));
    if (out->field->kind == COL_NULL) return col_append_nulls(out, keep ? col_count_marked(keep, rows) : rows, err);

    for (size_t i = 0; i < column->num_leaves; i++) {
        pq_leaf_reader *reader = &column->leaves[i];
        bool is_bounded = rows > 1 && most_bytes != SIZE_MAX;
        size_t spent = is_bounded && i ? MIN(col_size_bytes(out), most_bytes) : 0;
        reader->values.most_bytes = is_bounded ? most_bytes - spent : SIZE_MAX;
        parka_status rc = out->num_children ? pq_nested_read(reader, first, rows, keep, out, err)
                                            : pq_flat_read(reader, first, rows, keep, out, err);
        if (!rc) continue;

        column->failure = rc;
        *fits = !reader->values.over_budget;
        if (!*fits) return PARKA_OK;
        return err_wrap(err, rc, "column '%s', page at byte %" PRIu64, reader->leaf->path, reader->walk.page_offset);
    }
    return out->num_children ? check_shape(out, had, err) : PARKA_OK;
}

parka_status pq_column_read(pq_column *column, size_t rows, const uint8_t *keep, col_array *out, parka_error *err) {
    bool fits;
    return pq_column_read_within(column, rows, keep, SIZE_MAX, out, &fits, err);
}

parka_status pq_column_read_batch(const pq_file *file, size_t group, size_t column, batch_cursor *cursor,
                                  size_t budget_bytes, col_array *out, parka_error *err) {
    size_t rows = pq_row_group_rows(file, group);
    size_t batches = pq_column_decoded_bytes(file, group, column) / budget_bytes + 1;
    for (;;) {
        size_t count = MIN(batch_cursor_count(cursor, rows), rows / batches + 1);
        pq_column *reader;
        bool fits = true;
        TRY(col_init(file->mem, &file->schema.children[column], out, err));
        TRY(pq_column_open(file, group, column, &reader, err));
        parka_status rc = pq_column_skip(reader, cursor->rows_done, err);
        if (!rc) rc = pq_column_read_within(reader, count, NULL, 2 * budget_bytes, out, &fits, err);
        pq_column_free(reader);
        TRY(rc);
        if (fits) {
            batch_cursor_advance(cursor, count, rows, col_size_bytes(out), budget_bytes);
            return PARKA_OK;
        }

        col_clear(out);
        batch_cursor_shrink(cursor, count);
    }
}

size_t pq_batch_allowance(const pq_file *file, size_t group, size_t column, size_t rows, size_t budget_bytes) {
    double share = (double)rows / (double)MAX(pq_row_group_rows(file, group), 1);
    double expected = share * (double)pq_column_decoded_bytes(file, group, column);
    return 2 * (size_t)MIN(expected, (double)budget_bytes);
}
