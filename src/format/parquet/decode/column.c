/* A top-level column, read leaf by leaf. A skip only moves `row`: the leaves catch up at the next read. */
#include <inttypes.h>

#include "format/parquet/decode/leaf.h"

struct pq_column {
    uint64_t row, rows;
    parka_status failure; /* After one, a leaf may be anywhere. */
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
    *opened = (pq_column){.rows = file->groups[group].rows, .num_leaves = count};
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
        return err_set(err, column->failure, "column '%s' failed earlier", column->leaves->leaf->path);
    }
    if (rows > column->rows - column->row) {
        return err_set(err, PARKA_CORRUPT, "%" PRIu64 " rows were asked of column '%s', which has %" PRIu64 " left",
                       rows, column->leaves->leaf->path, column->rows - column->row);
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

parka_status pq_column_read(pq_column *column, size_t rows, const uint8_t *keep, col_array *out, parka_error *err) {
    uint64_t first = column->row;
    size_t had = out->length;
    TRY(pq_column_skip(column, rows, err));
    if (out->field->kind == COL_NULL) return col_append_nulls(out, keep ? col_count_marked(keep, rows) : rows, err);
    for (size_t i = 0; i < column->num_leaves; i++) {
        pq_leaf_reader *reader = &column->leaves[i];
        parka_status rc = out->num_children ? pq_nested_read(reader, first, rows, keep, out, err)
                                            : pq_flat_read(reader, first, rows, keep, out, err);
        if (rc) {
            column->failure = rc;
            return err_wrap(err, rc, "column '%s', page at byte %" PRIu64, reader->leaf->path,
                            reader->walk.page_offset);
        }
    }
    return out->num_children ? check_shape(out, had, err) : PARKA_OK;
}
