#include "datafile/row_group.h"

#include "column/keys/sortable.h"
#include "column/text/format.h"
#include "datafile/base_writer.h"

typedef struct {
    const base_file *file;
    size_t rows;
    const col_array *batch; /* The rows, or those that a patch appends. */
    bool staged;
    size_t group;
    const pq_edits *edits;
    bool merged;       /* The edits' values are stored rows. */
    bool lost_rows;    /* Some of the edits are deletes. */
    int64_t first_row; /* In the file, of `batch`. */
    row_group *out;
    uint32_t *order; /* In which the rows are written; NULL for as they are. */
} group_encoding;

/* Without key fields, a row's key is <instant>_<file>_<row>. */
static parka_status make_record_keys(const group_encoding *g, const col_array *rows, col_array *out, parka_error *err) {
    const base_file *file = g->file;
    if (target_is_keyed(file->target)) return keys_format(&file->target->keys, rows, out, err);
    TRY(col_init(file->a.mem, &meta_fields[META_RECORD_KEY], out, err));
    span prefix = {(const uint8_t *)file->sequence, strlen(file->sequence) - 1};
    if (!buf_reserve(&out->values, rows->length * (prefix.size + 20))) return err_memory(err);
    for (size_t row = 0; row < rows->length; row++) {
        buf_put_span(&out->values, prefix);
        out->values.size += format_integer((char *)out->values.data + out->values.size, g->first_row + (int64_t)row);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, rows->length, NULL, err);
}

static span meta_value(const base_file *file, size_t column) {
    const char *values[META_COUNT] = {txn_instant(file->target->txn), file->sequence, "", file->stat.partition,
                                      file->stat.name};
    return span_of_text(values[column]);
}

static parka_status rewrite_chunk(const group_encoding *g, size_t column, const pq_edits *edits, parka_error *err) {
    const write_target *target = g->file->target;
    const data_file *old = &g->file->old;
    parka_status rc = pq_chunk_rewrite(target->env->mem, &target->settings.parquet,
                                       &target->schema.stored.children[column], old->parquet, g->group,
                                       data_file_column(old, column), edits, &g->out->chunks[column], NULL, err);
    return data_file_add_context(&target->reader, old->partition, old->name, rc, err);
}

/* Rewrites a column in which an update changes nothing, or with `stamped` puts the first of `values`. */
static parka_status rewrite_uniformly(const group_encoding *g, size_t column, const col_array *values,
                                      size_t append_first, bool stamped, parka_error *err) {
    const pq_edits *all = g->edits;
    uint32_t *rows = mem_alloc(g->file->a.mem, 2 * all->count * sizeof *rows);
    if (!rows) return err_memory(err);
    uint32_t *sources = rows + all->count;
    pq_edits edits = {0, rows, sources, values, append_first, all->append_count};
    for (size_t i = 0; i < all->count; i++) {
        rows[edits.count] = all->rows[i];
        sources[edits.count] = all->sources[i] == PQ_EDIT_DELETE ? PQ_EDIT_DELETE : 0;
        edits.count += stamped || all->sources[i] == PQ_EDIT_DELETE;
    }
    parka_status rc = rewrite_chunk(g, column, &edits, err);
    mem_free(rows);
    return rc;
}

parka_status row_group_add_old_keys(const base_file *file, size_t group, const pq_edits *edits, bloom_builder *keys,
                                    parka_error *err) {
    row_range range = {.row_group = group, .count = pq_group_rows(file->old.parquet, group)};
    size_t column = META_RECORD_KEY;
    uint8_t *keep = mem_alloc(file->a.mem, range.count);
    if (!keep) return err_memory(err);
    memset(keep, 1, range.count);
    for (size_t i = 0; i < edits->count; i++) keep[edits->rows[i]] = edits->sources[i] != PQ_EDIT_DELETE;

    col_array rows;
    parka_status rc;
    TRY_DONE(col_init_sparse(file->a.mem, &file->target->schema.full, col_count_marked(keep, range.count), &rows, err));
    TRY_DONE(data_file_read(&file->old, &range, &(col_set){1, &column}, keep, &rows, err));
    rc = bloom_add(keys, &rows.children[column], err);
done:
    col_clear(&rows);
    mem_free(keep);
    return rc;
}

static parka_status patch_meta(const group_encoding *g, size_t column, col_array *values, parka_error *err) {
    if (column != META_RECORD_KEY) {
        TRY(col_init(g->file->a.mem, &meta_fields[column], values, err));
        TRY(col_append_repeated(values, meta_value(g->file, column), MAX(g->edits->append_count, 1), err));
    } else if (g->edits->append_count) {
        TRY(make_record_keys(g, g->batch, values, err));
        TRY(bloom_add(&g->out->keys, values, err));
    }
    TRY(rewrite_uniformly(g, column, values->field ? values : NULL, 0, column != META_RECORD_KEY, err));

    if (column != META_RECORD_KEY || !g->lost_rows) return PARKA_OK;
    return row_group_add_old_keys(g->file, g->group, g->edits, &g->out->keys, err);
}

static parka_status patch_from_rows(const group_encoding *g, size_t column, parka_error *err) {
    const tbl_keys *keys = &g->file->target->keys;
    pq_edits edits = *g->edits;
    if (edits.values) edits.values = &edits.values->children[column - (g->merged ? 0 : META_COUNT)];
    if (keys->source == KEYS_FROM_COLUMN && keys->sorted_column == column)
        return rewrite_uniformly(g, column, edits.values, edits.append_first, false, err);
    return rewrite_chunk(g, column, &edits, err);
}

static parka_status encode_in_order(const group_encoding *g, size_t column, const col_array *values, parka_error *err) {
    const write_target *target = g->file->target;
    col_array sorted = {0};
    parka_status rc = g->order ? col_init(target->env->mem, values->field, &sorted, err) : PARKA_OK;
    if (!rc && g->order) rc = col_append_taken(&sorted, values, g->order, g->rows, err);
    if (!rc)
        rc = pq_chunk_encode(target->env->mem, &target->settings.parquet, &target->schema.stored.children[column],
                             g->order ? &sorted : values, &g->out->chunks[column], err);
    col_clear(&sorted);
    return rc;
}

static parka_status encode_column(const group_encoding *g, size_t column, col_array *scratch, parka_error *err) {
    const base_file *file = g->file;
    const write_target *target = file->target;
    const col_field *field = &target->schema.stored.children[column];
    if (column < META_COUNT && !target->keys.config->has_meta_columns) {
        TRY(col_init(target->env->mem, field, scratch, err));
        TRY(col_append_nulls(scratch, g->rows, err));
        return pq_chunk_encode(target->env->mem, &target->settings.parquet, field, scratch, &g->out->chunks[column],
                               err);
    }
    bool constant = column == META_PARTITION || column == META_FILE_NAME || (g->staged && column < META_RECORD_KEY);
    if (constant)
        return pq_chunk_constant(target->env->mem, &target->settings.parquet, field, meta_value(file, column), g->rows,
                                 &g->out->chunks[column], err);
    bool from_rows = column >= META_COUNT || (g->merged && column < META_RECORD_KEY);
    if (g->edits) return from_rows ? patch_from_rows(g, column, err) : patch_meta(g, column, scratch, err);
    const col_array *values = scratch;
    if (!g->staged) values = &g->batch->children[column];
    else if (column == META_RECORD_KEY) TRY(make_record_keys(g, g->batch, scratch, err));
    else values = &g->batch->children[column - META_COUNT];
    if (column == META_RECORD_KEY) TRY(bloom_add(&g->out->keys, values, err));
    return encode_in_order(g, column, values, err);
}

static parka_status run_column(void *self, size_t index, parka_error *err) {
    const group_encoding *g = self;
    col_array scratch = {0};
    parka_status rc = progress_poll(&g->file->target->progress, err);
    if (!rc) rc = encode_column(g, g->file->target->file_columns.at[index], &scratch, err);
    col_clear(&scratch);
    return rc;
}

/* An index names only the file. With each row group in order of key, the pages' statistics then name the page. A
 * clustering has an order of its own. */
static parka_status order_by_key(group_encoding *g, parka_error *err) {
    const write_target *target = g->file->target;
    if (target->settings.index.kind == INDEX_PROBE || !target_is_keyed(target) || g->edits ||
        target->commit.operation == OPERATION_CLUSTER)
        return PARKA_OK;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&target->keys, g->batch, &keys, err);
    size_t rising = 1;
    while (!rc && rising < g->rows && col_sortable_less(&keys, rising - 1, &keys, rising)) rising++;
    if (!rc && rising < g->rows) rc = col_sort_rows(&keys, &g->order, err);
    col_clear(&keys);
    return rc;
}

static parka_status encode(group_encoding *g, parka_error *err) {
    const write_target *target = g->file->target;
    const col_set *columns = &target->file_columns;
    row_group *out = g->out;
    *out = (row_group){.rows = g->rows, .lost_rows = g->lost_rows, .keys = bloom_new(&g->file->target->spill)};
    if (!g->rows) return PARKA_OK;
    TRY(MEM_NEW(target->env->mem, out->chunks, target->schema.stored.num_children, err));
    parka_status rc = order_by_key(g, err);
    if (!rc) rc = pool_for(g->rows < 1024 ? NULL : target->env->pool, columns->count, run_column, g, err);
    for (; out->num_chunks < columns->count; out->num_chunks++)
        out->chunks[out->num_chunks] = out->chunks[columns->at[out->num_chunks]];
    mem_free(g->order);
    return rc;
}

parka_status row_group_of_rows(const base_file *file, const col_array *rows, bool staged, int64_t first_row,
                               row_group *out, parka_error *err) {
    return encode(
        &(group_encoding){
            .file = file, .rows = rows->length, .batch = rows, .staged = staged, .first_row = first_row, .out = out},
        err);
}

static parka_status encode_edited(group_encoding g, parka_error *err) {
    const pq_file *old = g.file->old.parquet;
    io_prefetched *pages;
    g.first_row = (int64_t)pq_file_rows(old);
    size_t deletes = pq_edits_deletes(g.edits);
    g.rows = pq_group_rows(old, g.group) + g.edits->append_count - deletes;
    g.lost_rows = deletes > 0;
    TRY(pq_file_prefetch(old, g.group, NULL, pq_file_schema(old)->num_children, 0, pq_group_rows(old, g.group), NULL,
                         &pages, err));
    parka_status rc = encode(&g, err);
    io_release(pages);
    return rc;
}

parka_status row_group_patched(const base_file *file, size_t group, const pq_edits *edits, const col_array *appended,
                               row_group *out, parka_error *err) {
    return encode_edited((group_encoding){.file = file, .group = group, .edits = edits, .batch = appended, .out = out},
                         err);
}

parka_status row_group_merged(const base_file *file, size_t group, const pq_edits *edits, row_group *out,
                              parka_error *err) {
    return encode_edited((group_encoding){.file = file, .group = group, .edits = edits, .merged = true, .out = out},
                         err);
}

void row_group_clear(row_group *group) {
    for (size_t i = 0; i < group->num_chunks; i++) pq_chunk_free(group->chunks[i]);
    mem_free(group->chunks);
    bloom_clear(&group->keys);
    *group = (row_group){0};
}
