#include "publish/slice/side_file.h"

#define ROW_GROUP_ROWS ((size_t)128 << 10)

parka_status side_layout_init(const read_context *context, const pub_schema *schema, const pq_write_options *options,
                              arena *a, side_layout *out, parka_error *err) {
    *out = (side_layout){.context = context, .options = *options, .present = *context->schema, .reading = *context};
    out->present.history = NULL;
    out->reading.schema = &out->present;

    TRY(col_set_init(a, schema->stored.num_children, &out->columns, err));
    if (col_set_has(&context->keys->stored_columns, META_RECORD_KEY)) col_set_add(&out->columns, META_RECORD_KEY);
    for (size_t i = 0; i < schema->user.num_children; i++) {
        if (!schema->user.children[i].untyped) out->columns.at[out->columns.count++] = META_COUNT + i;
    }
    if (!out->columns.count) col_set_add(&out->columns, META_COUNT); /* A file cannot have rows and no column. */
    TRY(col_field_pick(a, &schema->stored, &out->columns, 0, &out->schema, err));

    /* A row that is older than a column has a null there. */
    for (size_t i = 0; i < out->schema.num_children; i++) out->schema.children[i].nullable = true;
    return PARKA_OK;
}

parka_status side_writer_open(const side_layout *layout, const char *key, side_writer *out, parka_error *err) {
    const tbl_env *env = layout->context->env;
    *out = (side_writer){.layout = layout};
    TRY(col_init(env->mem, &layout->schema, &out->waiting, err));
    TRY(env->store->ops->upload(env->store, key, &out->upload, err));
    return pq_writer_open(env->mem, &layout->schema, &out->upload->output, &out->writer, err);
}

static parka_status write_row_group(side_writer *side, parka_error *err) {
    const side_layout *layout = side->layout;
    if (!side->waiting.length) return PARKA_OK;
    TRY(pq_writer_add_batch(side->writer, &layout->options, layout->context->env->pool, &side->waiting, err));
    col_reset(&side->waiting);
    return PARKA_OK;
}

parka_status side_writer_add(side_writer *side, const col_array *sparse, parka_error *err) {
    const col_set *columns = &side->layout->columns;
    if (!sparse->length) return PARKA_OK;
    for (size_t i = 0; i < columns->count; i++)
        TRY(col_append_range(&side->waiting.children[i], &sparse->children[columns->at[i]], 0, sparse->length, err));
    TRY(col_commit_rows(&side->waiting, sparse->length, NULL, err));

    bool is_full = side->waiting.length >= ROW_GROUP_ROWS ||
                   col_size_bytes(&side->waiting) >= read_batch_bytes(side->layout->context->env);
    return is_full ? write_row_group(side, err) : PARKA_OK;
}

parka_status side_writer_finish(side_writer *side, parka_error *err) {
    TRY(write_row_group(side, err));
    TRY(pq_writer_finish(side->writer, NULL, 0, err));
    return side->upload->finish(side->upload, err);
}

void side_writer_close(side_writer *side) {
    pq_writer_free(side->writer);
    if (side->upload) side->upload->free(side->upload);
    col_clear(&side->waiting);
    *side = (side_writer){0};
}

parka_status side_file_open(const side_layout *layout, const char *key, data_file *out, parka_error *err) {
    parka_status rc = data_file_open_base(&layout->reading, &(view_file){.partition = "", .name = key}, out, err);
    return rc == PARKA_HISTORY_CLEANED ? err_set(err, PARKA_CORRUPT, "%s is missing", key) : rc;
}
