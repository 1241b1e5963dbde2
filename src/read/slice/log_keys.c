#include "read/slice/log_keys.h"

#include "column/keys/sortable.h"
#include "format/log/delete.h"

/* Starts every row as live and unordered. */
static parka_status start_log_keys(const read_context *context, size_t rows, log_block_keys *block_keys,
                                   parka_error *err) {
    buf_fill(&block_keys->live, 1, rows);
    buf_fill(&block_keys->unordered, 1, rows);
    if (block_keys->live.failed || block_keys->unordered.failed) return err_memory(err);
    return context->keys->order_type ? col_init(context->env->mem, context->keys->order_type, &block_keys->orders, err)
                                     : PARKA_OK;
}

static parka_status read_delete_keys(const read_context *context, const slice_block *block, log_block_keys *block_keys,
                                     parka_error *err) {
    const tbl_keys *keys = context->keys;
    const col_array *members[KEYS_MAX_FIELDS];
    col_array text = {0}, ordering = {0};
    parka_status rc;

    TRY_DONE(col_init(context->env->mem, &keymap_strings, &text, err));
    if (keys->order_type) TRY_DONE(col_init(context->env->mem, &keys->ordering, &ordering, err));
    TRY_DONE(log_deletes_read(&block->block, &text, keys->order_type ? &ordering : NULL, err));
    TRY_DONE(keys_of_text(keys, &text, &block_keys->keys, err));

    TRY_DONE(start_log_keys(context, text.length, block_keys, err));
    for (size_t row = 0; row < text.length; row++) {
        block_keys->live.data[row] = 0;
        block_keys->unordered.data[row] = !keys->order_type || col_is_null(&ordering, row);
    }

    for (size_t i = 0; i < ordering.num_children; i++) members[i] = &ordering.children[i];
    if (keys->order_type) rc = col_append_sortable(&block_keys->orders, members, ordering.num_children, err);

done:
    col_clear(&text);
    col_clear(&ordering);
    return data_file_add_context(context, block->file->partition, block->file->name, rc, err);
}

static bool has_all(const data_file *rows, const col_set *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        if (data_file_column(rows, columns->at[i]) == COL_ABSENT) return false;
    }
    return true;
}

/* Picks the columns to read: the key, the ordering fields, and those that can mark a row as a delete. */
static parka_status choose_key_columns(const read_context *context, const data_file *rows, arena *a, col_set *out,
                                       parka_error *err) {
    const tbl_config *config = &context->state->config;
    const col_field *full = &context->schema->full;

    /* From version 9 on, a custom delete marker is applied by the writer, so a marked row that is in a log is an
     * ordinary row. */
    size_t marks[] = {col_field_find(full, DELETED_FLAG), schema_operation_column(context->schema),
                      config->delete_field && (tbl_logs_keep_marked_deletes(config) || config->upgraded_after)
                          ? col_field_find(full, config->delete_field)
                          : COL_ABSENT};

    TRY(col_set_init(a, full->num_children, out, err));
    if (has_all(rows, &context->keys->stored_columns)) col_set_add_all(out, &context->keys->stored_columns);
    else col_set_add(out, META_RECORD_KEY);
    col_set_add_all(out, &context->keys->ordering_columns);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (marks[i] != COL_ABSENT && data_file_column(rows, marks[i]) != COL_ABSENT) col_set_add(out, marks[i]);
    }
    return PARKA_OK;
}

static void mark_deletes(const read_context *context, const slice_block *block, const col_array *batch, uint8_t *live) {
    const tbl_config *config = &context->state->config;
    const col_array *flag = col_at_path(batch, DELETED_FLAG);
    for (size_t row = 0; flag && flag->field->kind == COL_BOOL && row < batch->length; row++)
        live[row] &= !flag->values.data[row];
    data_file_unmark_retracted(context->schema, batch, live);
    if (config->delete_field && tbl_block_keeps_marked_deletes(config, block->instant.text))
        data_file_unmark_equal(col_at_path(batch, config->delete_field), config->delete_marker, live);
}

static parka_status read_data_keys(const read_context *context, const slice_block *block, log_block_keys *block_keys,
                                   parka_error *err) {
    const tbl_keys *keys = context->keys;
    arena a = {.mem = context->env->mem};
    row_range all = {.count = log_data_rows(block->rows.block)};
    col_array batch = {0};
    col_set columns;
    parka_status rc;

    TRY_DONE(choose_key_columns(context, &block->rows, &a, &columns, err));
    TRY_DONE(col_init_sparse(a.mem, &context->schema->full, all.count, &batch, err));
    TRY_DONE(data_file_read(&block->rows, &all, &columns, NULL, &batch, err));
    TRY_DONE(data_file_add_context(context, block->file->partition, block->file->name,
                                   keys_of_batch(keys, &batch, &block_keys->keys, err), err));

    TRY_DONE(start_log_keys(context, all.count, block_keys, err));
    if (!all.count) goto done;
    mark_deletes(context, block, &batch, block_keys->live.data);
    if (!keys->order_type) goto done;
    TRY_DONE(keys_append_order(keys, &batch, &block_keys->orders, err));

    /* The rows of a partial block without the ordering fields stay unordered. Otherwise only a delete with a null
     * ordering value is. */
    if (block->partial && !has_all(&block->rows, &keys->ordering_columns)) goto done;
    keys_mark_null_order(keys, &batch, block_keys->unordered.data);
    for (size_t row = 0; row < all.count; row++) block_keys->unordered.data[row] &= !block_keys->live.data[row];

done:
    col_clear(&batch);
    arena_clear(&a);
    return rc;
}

parka_status log_keys_read(const read_context *context, const slice_block *block, log_block_keys *out,
                           parka_error *err) {
    *out = (log_block_keys){.live.mem = context->env->mem, .unordered.mem = context->env->mem};
    return (block->rows.block ? read_data_keys : read_delete_keys)(context, block, out, err);
}

void log_keys_clear(log_block_keys *block_keys) {
    col_clear(&block_keys->keys);
    col_clear(&block_keys->orders);
    buf_clear(&block_keys->live);
    buf_clear(&block_keys->unordered);
}
