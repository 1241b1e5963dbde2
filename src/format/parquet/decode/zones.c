/* Turns the statistics of a chunk, or its page index, into zones. */
#include "format/parquet/decode/page_index.h"
#include "format/parquet/decode/values.h"

/* Bounds are trusted only as a pair. A NaN in one, or a minimum above the maximum, shows that the writer ordered the
 * values wrongly. */
static parka_status add_bounds(const pq_leaf *leaf, const pq_raw_statistics *s, col_array *pair, pq_zones *out,
                               parka_error *err) {
    bool believed = leaf && pq_bounds_trusted(leaf, s);
    if (believed) {
        col_reset(pair);
        TRY(pq_bound_append(leaf, s->min, pair, err));
        TRY(pq_bound_append(leaf, s->max, pair, err));
        believed = !pair->null_count && col_rows_compare(pair, 0, pair, 1) <= 0;
    }
    TRY(believed ? col_append_range(&out->min, pair, 0, 1, err) : col_append_nulls(&out->min, 1, err));
    return believed ? col_append_range(&out->max, pair, 1, 1, err) : col_append_nulls(&out->max, 1, err);
}

/* Adds the zone that ends at `end_row`. Without a leaf, nothing is known of it. */
static parka_status add_zone(const pq_leaf *leaf, const pq_page_bounds *bounds, uint64_t end_row, col_array *pair,
                             pq_zones *out, parka_error *err) {
    int64_t rows = (int64_t)(end_row - out->first_rows.at[out->count]);
    int64_t nulls = bounds->statistics.null_count;
    if (bounds->all_null) nulls = nulls < 0 || nulls == rows ? rows : -1;
    if (!leaf || nulls > rows || (nulls == rows && bounds->statistics.min.size)) nulls = -1;
    if (leaf && !leaf->max_def) nulls = 0;
    if (leaf && leaf->field->kind == COL_NULL) nulls = rows;
    VEC_PUSH(&out->first_rows, end_row);
    VEC_PUSH(&out->null_counts, nulls);
    if (out->first_rows.failed || out->null_counts.failed) return err_memory(err);
    out->count++;
    return add_bounds(leaf, &bounds->statistics, pair, out, err);
}

/* Adds none if the chunk lacks either index. */
static parka_status add_page_zones(const pq_file *file, const pq_leaf *leaf, const pq_stored_chunk *chunk,
                                   uint64_t rows, col_array *pair, pq_zones *out, parka_error *err) {
    pq_page_locations locations = {.mem = file->mem};
    arena a = {.mem = file->mem};
    pq_page_bounds *bounds;
    parka_status rc;
    TRY_DONE(pq_offset_index_read(file, chunk, rows, &locations, err));
    const pq_page_location *pages = locations.at;
    size_t count = locations.count;
    TRY_DONE(pq_column_index_read(file, chunk, count, &a, &bounds, err));
    for (size_t i = 0; bounds && i < count; i++) {
        uint64_t end_row = i + 1 < count ? pages[i + 1].first_row : rows;
        if (end_row > pages[i].first_row) TRY_DONE(add_zone(leaf, &bounds[i], end_row, pair, out, err));
    }
done:
    VEC_CLEAR(&locations);
    arena_clear(&a);
    return rc;
}

parka_status pq_column_zones(const pq_file *file, size_t group, size_t column, bool pages, pq_zones *out,
                             parka_error *err) {
    const col_field *field = &file->schema.children[column];
    const pq_leaf *leaf = col_is_nested(field) ? NULL : &file->leaves[file->first_leaves[column]];
    const pq_stored_chunk *chunk = &file->groups[group].chunks[file->first_leaves[column]];
    uint64_t rows = file->groups[group].rows;
    col_array pair = {0};
    parka_status rc;
    *out = (pq_zones){.first_rows.mem = file->mem, .null_counts.mem = file->mem};
    VEC_PUSH(&out->first_rows, 0);
    TRY_DONE(VEC_STATUS(&out->first_rows, err));
    TRY_DONE(col_init(file->mem, field, &out->min, err));
    TRY_DONE(col_init(file->mem, field, &out->max, err));
    TRY_DONE(col_init(file->mem, field, &pair, err));
    if (leaf && pages && chunk->column_index.size) TRY_DONE(add_page_zones(file, leaf, chunk, rows, &pair, out, err));
    if (!out->count) rc = add_zone(leaf, &(pq_page_bounds){.statistics = chunk->statistics}, rows, &pair, out, err);
done:
    col_clear(&pair);
    if (!rc) return PARKA_OK;
    pq_zones_clear(out);
    return err_wrap(err, rc, "column '%s'", field->name);
}

void pq_zones_clear(pq_zones *zones) {
    VEC_CLEAR(&zones->first_rows);
    VEC_CLEAR(&zones->null_counts);
    col_clear(&zones->min);
    col_clear(&zones->max);
    *zones = (pq_zones){0};
}
