#include "write/base_file.h"

#include <inttypes.h>

#include "column/sortable.h"
#include "column/spell.h"
#include "table/bucket.h"
#include "write/change_file.h"

#define FOOTER_BYTES_PER_CHUNK 160

typedef struct {
    base_file *file;
    size_t rows;
    const col_array *batch; /* The rows, or those that a patch appends. */
    bool staged;
    size_t group;
    const pq_edits *edits;
    bool merged; /* The edits' values are stored rows. */
    pq_chunk **chunks;
    uint32_t *order; /* In which the rows are written; NULL for as they are. */
} group_encoding;

/* A version 4 UUID. Unless it is a bucket's, its first digit is never 0, so it cannot be taken for one. */
const char *base_file_new_id(const write_job *job, uint32_t bucket, arena *a) {
    util_clock *clock = job->env->clock;
    uint64_t high = clock->random(clock) | UINT64_C(1) << 60, low = clock->random(clock);
    const char *head =
        bucket == BUCKET_NONE ? arena_printf(a, "%08" PRIx64, high >> 32) : arena_printf(a, "%08" PRIu32, bucket);
    if (!head) return NULL;
    return arena_printf(a, "%s-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64 "-0", head, high >> 16 & 0xFFFF,
                        high & 0xFFF, low >> 50 | 0x8000, low & 0xFFFFFFFFFFFF);
}

static parka_status start(base_file *file, const char *partition, uint32_t bucket, parka_error *err) {
    write_job *job = file->job;
    const view_slice *previous = file->previous;
    const char *instant = txn_instant(job->txn);
    tl_write_stat *stat = &file->stat;
    stat->partition = partition;
    stat->file_id = previous ? previous->group->file_id : base_file_new_id(job, bucket, &file->a);
    stat->prev_commit = previous ? view_slice_instant(previous) : NULL;
    if (stat->file_id) stat->name = txn_file_name(job->txn, &file->a, FILE_BASE, stat->file_id);
    file->number = job->files_made++;
    file->sequence = arena_printf(&file->a, "%s_%zu_0", instant, file->number);
    if (!stat->name || !file->sequence) return err_memory(err);
    TRY(txn_upload(job->txn, partition, stat->name, previous, &file->upload, err));
    return pq_writer_open(job->env->mem, &job->filed, &file->upload->output, &file->writer, err);
}

static parka_status open_file(write_job *job, const char *partition, const view_slice *previous, uint32_t bucket,
                              base_file **out, parka_error *err) {
    base_file *file;
    TRY(MEM_NEW(job->env->mem, file, 1, err));
    *file = (base_file){.job = job, .a.mem = job->env->mem, .previous = previous, .bloom = bloom_new(job->env->mem)};
    parka_status rc = start(file, partition, bucket, err);
    if (rc) base_file_free(file);
    else *out = file;
    return rc;
}

parka_status base_file_open(write_job *job, const char *partition, const view_slice *previous, base_file **out,
                            parka_error *err) {
    return open_file(job, partition, previous, BUCKET_NONE, out, err);
}

parka_status base_file_open_bucket(write_job *job, const char *partition, uint32_t bucket, base_file **out,
                                   parka_error *err) {
    return open_file(job, partition, NULL, bucket, out, err);
}

void base_file_free(base_file *file) {
    if (!file) return;
    pq_writer_free(file->writer);
    if (file->upload) file->upload->free(file->upload);
    stored_close(&file->old);
    bloom_clear(&file->bloom);
    arena_clear(&file->a);
    mem_free(file);
}

/* Without key fields, a row's key is <instant>_<file>_<row>. */
static parka_status make_record_keys(const group_encoding *g, const col_array *rows, col_array *out, parka_error *err) {
    const base_file *file = g->file;
    if (job_is_keyed(file->job)) return keys_spell(&file->job->keys, rows, out, err);
    TRY(col_init(file->a.mem, &meta_fields[META_RECORD_KEY], out, err));
    span prefix = {(const uint8_t *)file->sequence, strlen(file->sequence) - 1};
    int64_t first = file->stat.num_writes + (int64_t)(g->rows - rows->length);
    if (!buf_reserve(&out->values, rows->length * (prefix.size + 20))) return err_memory(err);
    for (size_t row = 0; row < rows->length; row++) {
        buf_put_span(&out->values, prefix);
        out->values.size += spell_integer((char *)out->values.data + out->values.size, first + (int64_t)row);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, rows->length, NULL, err);
}

static span meta_value(const base_file *file, size_t column) {
    const char *values[META_COUNT] = {txn_instant(file->job->txn), file->sequence, "", file->stat.partition,
                                      file->stat.name};
    return span_of_text(values[column]);
}

static parka_status rewrite_chunk(const group_encoding *g, size_t column, const pq_edits *edits, parka_error *err) {
    const write_job *job = g->file->job;
    const stored_rows *old = &g->file->old;
    parka_status rc =
        pq_chunk_rewrite(job->env->mem, &job->settings.parquet, &job->schema.stored.children[column], old->parquet,
                         g->group, stored_column(old, column), edits, &g->chunks[column], NULL, err);
    return stored_blame(&job->reader, old->partition, old->name, rc, err);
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

static parka_status patch_meta(const group_encoding *g, size_t column, col_array *values, parka_error *err) {
    if (column != META_RECORD_KEY) {
        TRY(col_init(g->file->a.mem, &meta_fields[column], values, err));
        TRY(col_append_repeated(values, meta_value(g->file, column), MAX(g->edits->append_count, 1), err));
    } else if (g->edits->append_count) {
        TRY(make_record_keys(g, g->batch, values, err));
        TRY(bloom_add(&g->file->bloom, values, err));
    }
    return rewrite_uniformly(g, column, values->field ? values : NULL, 0, column != META_RECORD_KEY, err);
}

static parka_status patch_from_rows(const group_encoding *g, size_t column, parka_error *err) {
    const tbl_keys *keys = &g->file->job->keys;
    pq_edits edits = *g->edits;
    if (edits.values) edits.values = &edits.values->children[column - (g->merged ? 0 : META_COUNT)];
    if (keys->source == KEYS_FROM_COLUMN && keys->sorted_column == column)
        return rewrite_uniformly(g, column, edits.values, edits.append_first, false, err);
    return rewrite_chunk(g, column, &edits, err);
}

static parka_status encode_in_order(const group_encoding *g, size_t column, const col_array *values, parka_error *err) {
    const write_job *job = g->file->job;
    col_array sorted = {0};
    parka_status rc = g->order ? col_init(job->env->mem, values->field, &sorted, err) : PARKA_OK;
    if (!rc && g->order) rc = col_append_taken(&sorted, values, g->order, g->rows, err);
    if (!rc)
        rc = pq_chunk_encode(job->env->mem, &job->settings.parquet, &job->schema.stored.children[column],
                             g->order ? &sorted : values, &g->chunks[column], err);
    col_clear(&sorted);
    return rc;
}

static parka_status encode_column(const group_encoding *g, size_t column, col_array *scratch, parka_error *err) {
    base_file *file = g->file;
    const write_job *job = file->job;
    const col_field *field = &job->schema.stored.children[column];
    if (column < META_COUNT && !job->keys.config->has_meta_columns) {
        TRY(col_init(job->env->mem, field, scratch, err));
        TRY(col_append_nulls(scratch, g->rows, err));
        return pq_chunk_encode(job->env->mem, &job->settings.parquet, field, scratch, &g->chunks[column], err);
    }
    bool constant = column == META_PARTITION || column == META_FILE_NAME || (g->staged && column < META_RECORD_KEY);
    if (constant)
        return pq_chunk_constant(job->env->mem, &job->settings.parquet, field, meta_value(file, column), g->rows,
                                 &g->chunks[column], err);
    bool from_rows = column >= META_COUNT || (g->merged && column < META_RECORD_KEY);
    if (g->edits) return from_rows ? patch_from_rows(g, column, err) : patch_meta(g, column, scratch, err);
    const col_array *values = scratch;
    if (!g->staged) values = &g->batch->children[column];
    else if (column == META_RECORD_KEY) TRY(make_record_keys(g, g->batch, scratch, err));
    else values = &g->batch->children[column - META_COUNT];
    if (column == META_RECORD_KEY) TRY(bloom_add(&file->bloom, values, err));
    return encode_in_order(g, column, values, err);
}

static parka_status run_column(void *self, size_t index, parka_error *err) {
    const group_encoding *g = self;
    col_array scratch = {0};
    parka_status rc = job_poll(g->file->job, err);
    if (!rc) rc = encode_column(g, g->file->job->filed_columns.at[index], &scratch, err);
    col_clear(&scratch);
    return rc;
}

/* An index names only the file. With each row group in order of key, the pages' statistics then name the page. A
 * clustering has an order of its own. */
static parka_status order_by_key(group_encoding *g, parka_error *err) {
    const write_job *job = g->file->job;
    if (job->settings.index.kind == INDEX_PROBE || !job_is_keyed(job) || g->edits ||
        text_equal(job->commit.operation, "CLUSTER"))
        return PARKA_OK;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&job->keys, g->batch, &keys, err);
    size_t rising = 1;
    while (!rc && rising < g->rows && col_sortable_less(&keys, rising - 1, &keys, rising)) rising++;
    if (!rc && rising < g->rows) rc = col_sort_rows(&keys, &g->order, err);
    col_clear(&keys);
    return rc;
}

static parka_status add_group(group_encoding *g, parka_error *err) {
    base_file *file = g->file;
    const col_set *filed = &file->job->filed_columns;
    size_t width = filed->count;
    if (!g->rows) return PARKA_OK;
    TRY(MEM_NEW(file->a.mem, g->chunks, file->job->schema.stored.num_children, err));
    parka_status rc = order_by_key(g, err);
    if (!rc) rc = pool_for(g->rows < 1024 ? NULL : file->job->env->pool, width, run_column, g, err);
    for (size_t i = 0; i < width; i++) g->chunks[i] = g->chunks[filed->at[i]];
    if (!rc) rc = pq_writer_add_group(file->writer, g->chunks, err);
    for (size_t i = 0; i < width; i++) pq_chunk_free(g->chunks[i]);
    mem_free(g->chunks);
    mem_free(g->order);
    file->stat.num_writes += (int64_t)g->rows;
    file->num_groups++;
    return rc;
}

parka_status base_file_add_staged(base_file *file, const col_array *rows, parka_error *err) {
    return add_group(&(group_encoding){.file = file, .rows = rows->length, .batch = rows, .staged = true}, err);
}

parka_status base_file_add_stored(base_file *file, const col_array *rows, parka_error *err) {
    return add_group(&(group_encoding){.file = file, .rows = rows->length, .batch = rows}, err);
}

static parka_status add_edited(group_encoding g, parka_error *err) {
    const pq_file *old = g.file->old.parquet;
    io_lease *pages;
    g.rows = pq_group_rows(old, g.group) + g.edits->append_count;
    for (size_t i = 0; i < g.edits->count; i++) g.rows -= g.edits->sources[i] == PQ_EDIT_DELETE;
    TRY(pq_file_hold(old, g.group, NULL, pq_file_schema(old)->num_children, 0, pq_group_rows(old, g.group), NULL,
                     &pages, err));
    parka_status rc = add_group(&g, err);
    io_release(pages);
    return rc;
}

parka_status base_file_add_patched(base_file *file, size_t group, const pq_edits *edits, const col_array *appended,
                                   parka_error *err) {
    return add_edited((group_encoding){.file = file, .group = group, .edits = edits, .batch = appended}, err);
}

parka_status base_file_add_merged(base_file *file, size_t group, const pq_edits *edits, parka_error *err) {
    return add_edited((group_encoding){.file = file, .group = group, .edits = edits, .merged = true}, err);
}

uint64_t base_file_bytes(const base_file *file) {
    size_t chunks = (file->num_groups + 1) * file->job->schema.stored.num_children;
    return pq_writer_bytes(file->writer) + (uint64_t)file->stat.num_writes * BLOOM_FOOTER_BYTES_PER_KEY +
           chunks * FOOTER_BYTES_PER_CHUNK;
}

/* Deleted keys stay in the filter, where they do no harm. */
static parka_status inherit_keys(base_file *file, parka_error *err) {
    const pq_file *old = file->old.parquet;
    size_t column = META_RECORD_KEY;
    bool taken;
    TRY(bloom_inherit(&file->bloom, old, (uint64_t)file->stat.num_writes, &taken, err));
    for (row_range range = {0}; !taken && range.group < pq_file_groups(old); range.group++) {
        col_array keys;
        range.count = pq_group_rows(old, range.group);
        parka_status rc = col_init_sparse(file->a.mem, &file->job->schema.full, range.count, &keys, err);
        if (!rc) rc = stored_read(&file->old, &range, &(col_set){1, &column}, NULL, &keys, err);
        if (!rc) rc = bloom_add(&file->bloom, &keys.children[column], err);
        col_clear(&keys);
        if (rc) return rc;
    }
    return PARKA_OK;
}

parka_status base_file_finish(base_file *file, parka_error *err) {
    pq_key_value footer[BLOOM_FOOTER_ENTRIES];
    tl_named_file changes;
    size_t count = 0;
    bool has_keys = file->job->keys.config->has_meta_columns;
    if (has_keys && file->old.parquet) TRY(inherit_keys(file, err));
    if (has_keys) TRY(bloom_finish(&file->bloom, footer, &count, err));
    TRY(pq_writer_finish(file->writer, footer, count, err));
    TRY(file->upload->finish(file->upload, err));
    file->stat.size = pq_writer_bytes(file->writer);
    tl_write_stat stat = file->stat;
    if (file->previous && file->job->keys.config->cdc && !file->job->moves_rows_only) {
        TRY(change_file_write(file->job, file->previous, &stat, &file->a, &changes, err));
        stat.change_files = &changes;
        stat.num_change_files = 1;
    }
    return txn_add_stat(file->job->txn, &stat, err);
}
