#include "read/slice/cached_files.h"

#include <xxhash.h>

bool cached_files_are_used(const read_context *context) {
    const schema_history *history = context->schema->history;
    return context->purpose != SEARCH_UNCACHED && context->state->key_caching != KEY_CACHING_NEVER &&
           !(history && history->is_uncommitted);
}

/* ---- The signature ---- */

static uint64_t add_text(uint64_t hash, const char *text) {
    return text ? XXH3_64bits_withSeed(text, strlen(text), hash) : hash + 1;
}

static uint64_t add_texts(uint64_t hash, const text_list *texts) {
    for (size_t i = 0; i < texts->count; i++) hash = add_text(hash, texts->at[i]);
    return add_text(hash, NULL);
}

static uint64_t add_field(uint64_t hash, const col_field *field) {
    int64_t type[] = {field->kind,      field->utc,   field->unit,
                      field->precision, field->scale, (int64_t)field->num_children};
    hash = XXH3_64bits_withSeed(type, sizeof type, add_text(hash, field->name));
    for (size_t i = 0; i < field->num_children; i++) hash = add_field(hash, &field->children[i]);
    return hash;
}

static uint64_t add_columns(uint64_t hash, const col_field *full, const col_set *columns) {
    for (size_t i = 0; i < columns->count; i++) hash = add_field(hash, &full->children[columns->at[i]]);
    return add_text(hash, NULL);
}

static uint64_t add_column_named(uint64_t hash, const col_field *full, const char *name) {
    size_t column = name ? col_field_find(full, name) : COL_ABSENT;
    return column == COL_ABSENT ? add_text(hash, NULL) : add_field(hash, &full->children[column]);
}

static bool have_kept_names(const schema_history *history, const col_field *full, const col_set *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        const col_field *column = &full->children[columns->at[i]];
        if (columns->at[i] < META_COUNT) continue;
        if (col_is_nested(column) || !schema_name_tenure(history, column->name).is_constant) return false;
    }
    return true;
}

/* Under schema-on-read a name may come to mean another column, so the version counts. It does not where the names that
 * matter here have never changed, and the caches then outlast a change of the other columns. */
static int64_t version_for_keys(const read_context *context) {
    const schema_history *history = context->schema->history;
    const col_field *full = &context->schema->full;
    if (!history) return -1;

    bool has_marks = context->state->config.delete_field || col_field_find(full, DELETED_FLAG) != COL_ABSENT;
    bool is_settled = !has_marks && have_kept_names(history, full, &context->keys->stored_columns) &&
                      have_kept_names(history, full, &context->keys->ordering_columns);
    return is_settled ? -1 : history->current->from;
}

uint64_t cached_keys_signature(const read_context *context) {
    const tbl_keys *keys = context->keys;
    const tbl_config *config = &context->state->config;
    const col_field *full = &context->schema->full;

    int64_t choices[] = {keys->source,
                         keys->type->kind,
                         keys->names_in_keys,
                         keys->order_type ? (int64_t)keys->order_type->kind : -1,
                         config->has_meta_columns,
                         config->drops_partition_columns,
                         tbl_logs_keep_marked_deletes(config),
                         version_for_keys(context)};
    uint64_t hash = XXH3_64bits(choices, sizeof choices);
    hash = add_columns(add_texts(hash, &config->key_fields), full, &keys->stored_columns);
    hash = add_columns(add_texts(hash, &config->ordering_fields), full, &keys->ordering_columns);
    hash = add_column_named(add_text(hash, config->delete_marker), full, config->delete_field);
    return add_column_named(hash, full, DELETED_FLAG);
}

/* ---- An input that is opened by its first read ---- */

typedef struct {
    io_input input;
    const read_context *context;
    const view_file *file;
    pthread_mutex_t lock; /* Guards `opened`. */
    io_input *opened;
} deferred_input;

static parka_status open_deferred(io_input *self, io_input **out, parka_error *err) {
    deferred_input *in = (deferred_input *)self;
    pthread_mutex_lock(&in->lock);
    *out = in->opened;
    parka_status rc =
        *out ? PARKA_OK : data_file_open_input(in->context, in->file->partition, in->file->name, out, err);
    if (!rc) in->opened = *out;
    pthread_mutex_unlock(&in->lock);
    return rc;
}

static parka_status read_deferred(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    io_input *in;
    TRY(open_deferred(self, &in, err));
    return io_read(in, offset, into, size, err);
}

static parka_status prefetch_deferred(io_input *self, io_extent *extents, size_t count, io_prefetched **out,
                                      parka_error *err) {
    io_input *in;
    *out = NULL;
    TRY(open_deferred(self, &in, err));
    return in->prefetch ? in->prefetch(in, extents, count, out, err) : PARKA_OK;
}

static void close_deferred(io_input *self) {
    deferred_input *in = (deferred_input *)self;
    io_close(in->opened);
    pthread_mutex_destroy(&in->lock);
    mem_free(in);
}

static parka_status defer_input(const read_context *context, const view_file *file, io_input **out, parka_error *err) {
    deferred_input *in;
    TRY(MEM_NEW(context->env->mem, in, 1, err));
    in->input = (io_input){file->size, read_deferred, close_deferred,
                           store_is_remote(context->env->store) ? prefetch_deferred : NULL};
    in->context = context;
    in->file = file;
    pthread_mutex_init(&in->lock, NULL);
    *out = &in->input;
    return PARKA_OK;
}

/* ---- Footers ---- */

static void free_footer(cached_item *self) {
    pq_file_free(((cached_footer *)self)->parquet);
    mem_free(self);
}

static cached_footer *find_footer(const read_context *context, const view_file *file, uint64_t offset) {
    return (cached_footer *)file_cache_find(context->env->files, (cached_name){file, CACHED_FOOTER, offset});
}

static parka_status keep_footer(const read_context *context, const view_file *file, uint64_t offset,
                                const pq_file *parquet, parka_error *err) {
    file_cache *cache = context->env->files;
    cached_footer *footer;
    TRY(MEM_NEW(context->env->mem, footer, 1, err));
    footer->item = (cached_item){1, free_footer};
    footer->first_epoch = file_cache_epoch(cache);

    parka_status rc = pq_file_share(parquet, NULL, &footer->parquet, err);
    if (!rc)
        file_cache_add(cache, (cached_name){file, CACHED_FOOTER, offset}, &footer->item, pq_file_memory_bytes(parquet));
    cached_item_release(&footer->item);
    return rc;
}

cached_footer *cached_footer_of_base(const read_context *context, const view_file *file) {
    return find_footer(context, file, 0);
}

bool cached_slice_will_be_searched_again(const read_context *context, const view_slice *slice) {
    if (!slice->base || (context->state->is_kept_open && context->purpose == SEARCH_TO_WRITE)) return true;
    cached_footer *footer = cached_footer_of_base(context, slice->base);
    if (!footer) return false;
    bool was_searched = footer->first_epoch != file_cache_epoch(context->env->files);
    cached_item_release(&footer->item);
    return was_searched;
}

parka_status cached_open_base(const read_context *context, const view_file *file, data_file *out, parka_error *err) {
    cached_footer *footer = cached_footer_of_base(context, file);
    if (!footer) {
        TRY(data_file_open_base(context, file, out, err));
        return out->input->size == file->size ? keep_footer(context, file, 0, out->parquet, err) : PARKA_OK;
    }

    parka_status rc = data_file_init(context, file, file->instant, out, err);
    if (!rc) rc = defer_input(context, file, &out->input, err);
    if (!rc) rc = pq_file_share(footer->parquet, out->input, &out->parquet, err);
    if (!rc) out->own = pq_file_schema(out->parquet);
    READ_COUNT(context, base_files, 1);
    cached_item_release(&footer->item);
    return rc;
}

parka_status cached_open_block(const read_context *context, const view_file *file, const log_block *block,
                               const char *instant, data_file *out, parka_error *err) {
    cached_footer *footer = find_footer(context, file, block->offset_bytes);
    if (!footer) {
        TRY(data_file_open_block(context, file, block, instant, out, err));
        const pq_file *parquet = log_data_parquet(out->block);
        return parquet ? keep_footer(context, file, block->offset_bytes, parquet, err) : PARKA_OK;
    }

    parka_status rc = data_file_init(context, file, instant, out, err);
    if (!rc) rc = log_data_open_parsed(context->env->mem, block, footer->parquet, &out->block, err);
    if (!rc) out->own = log_data_schema(out->block);
    cached_item_release(&footer->item);
    return rc;
}
