#include "datafile/log_writer.h"

#include "commit/v6_logs.h"
#include "format/avro/schema.h"
#include "format/log/data.h"
#include "format/log/delete.h"
#include "format/log/targets.h"

#define LEAST_ROWS_FOR_THREADS 1024

parka_status log_layout_make(const write_target *target, const col_set *wanted, arena *a, log_layout *out,
                             parka_error *err) {
    col_set places;
    TRY(col_set_init(a, wanted->count, &places, err));
    TRY(col_set_init(a, wanted->count, &out->columns, err));
    for (size_t i = 0; i < target->file_columns.count; i++) {
        if (!col_set_has(wanted, target->file_columns.at[i])) continue;
        places.at[places.count++] = i;
        out->columns.at[out->columns.count++] = target->file_columns.at[i];
    }
    out->is_partial = places.count < target->file_columns.count;
    TRY(col_field_pick(a, &target->file_schema, &places, 0, &out->schema, err));
    out->schema.avro_name = target->file_schema.avro_name;

    buf json = {.mem = a->mem};
    parka_status rc = avro_schema_from_field(&out->schema, target->first_state->config.name, &json, err);
    out->json = arena_adopt(a, &json);
    return rc || out->json ? rc : err_memory(err);
}

parka_status log_writer_open(write_target *target, const view_slice *slice, const char *compacts, log_writer *out,
                             parka_error *err) {
    const view_file_group *file_group = slice->group;
    /* Spark's CDC query finds the state before this log from the logs that the stat lists. */
    size_t listed = target->keys.config->cdc ? slice->num_originals : 0;

    tl_write_stat *stat = &out->stat;
    *out =
        (log_writer){.target = target, .a.mem = target->env->mem, .compacts = compacts, .blocks.mem = target->env->mem};
    *stat =
        (tl_write_stat){.partition = file_group->partition,
                        .file_id = file_group->file_id,
                        .name = txn_file_name(target->txn, &out->a, FILE_LOG, file_group->file_id),
                        .prev_commit = view_slice_exists(slice) ? view_slice_instant(slice) : txn_instant(target->txn),
                        .base_name = slice->base ? slice->base->name : NULL,
                        .log_names.count = listed + 1};
    if (tbl_logs_name_slices(target->keys.config))
        TRY(v6_log_name(target->state, slice, txn_instant(target->txn), &out->a, &stat->name, &stat->prev_commit, err));
    TRY(stat->name ? ARENA_NEW(&out->a, stat->log_names.at, listed + 1, err) : err_memory(err));
    for (size_t i = 0; i < listed; i++) stat->log_names.at[i] = slice->originals[i]->name;
    stat->log_names.at[listed] = stat->name;
    return txn_upload(target->txn, stat->partition, stat->name, false, &out->upload, err);
}

/* Adds a header to the blocks that wait to be written. */
static parka_status add_header(log_writer *writer, size_t key, const char *value, parka_error *err) {
    buf plain = writer->blocks;
    parka_status rc = PARKA_OK;
    writer->blocks = (buf){.mem = plain.mem};
    for (uint64_t offset = 0; !rc && offset < plain.size;) {
        log_block block;
        rc = log_block_next(buf_span(&plain), &offset, &block, err);
        block.header[key] = span_of_text(value);
        if (!rc) log_block_write(&writer->blocks, &block);
    }
    buf_clear(&plain);
    return rc ? rc : buf_status(&writer->blocks, err);
}

static parka_status flush_blocks(log_writer *writer, parka_error *err) {
    if (writer->compacts) TRY(add_header(writer, LOG_KEY_COMPACTED_INSTANTS, writer->compacts, err));
    TRY(writer->upload->output.write(&writer->upload->output, buf_span(&writer->blocks), err));
    writer->stat.size += writer->blocks.size;
    writer->blocks.size = 0;
    return progress_poll(&writer->target->progress, err);
}

static parka_status add_block(log_writer *writer, const log_layout *layout, const col_array *rows,
                              const uint32_t *positions, parka_error *err) {
    const write_target *target = writer->target;
    col_array file_rows = *rows; /* It borrows the columns. */
    file_rows.field = &layout->schema;
    file_rows.num_children = layout->columns.count;
    TRY(ARENA_NEW(&writer->a, file_rows.children, file_rows.num_children, err));
    for (size_t i = 0; i < file_rows.num_children; i++) file_rows.children[i] = rows->children[layout->columns.at[i]];

    buf targets = {.mem = writer->a.mem};
    parka_status rc =
        positions ? log_targets_format(writer->stat.base_name, positions, rows->length, &targets, err) : PARKA_OK;
    pq_key_value note = {LOG_TARGETS_KEY, buf_span(&targets)};
    if (!rc)
        rc = log_data_write(target->settings.avro_logs ? LOG_AVRO : LOG_PARQUET, txn_instant(target->txn),
                            span_of_text(layout->json), &file_rows, positions ? &note : NULL, &target->settings.parquet,
                            rows->length < LEAST_ROWS_FOR_THREADS ? NULL : target->env->pool, &writer->blocks, err);

    buf_clear(&targets);
    TRY(rc);
    if (layout->is_partial) TRY(add_header(writer, LOG_KEY_PARTIAL, "true", err));
    writer->stat.num_writes += (int64_t)rows->length;
    return flush_blocks(writer, err);
}

parka_status log_writer_add_rows(log_writer *writer, const col_array *rows, const uint32_t *positions,
                                 parka_error *err) {
    const write_target *target = writer->target;
    log_layout whole = {target->file_columns, target->file_schema, target->stored_json, .is_partial = false};
    return add_block(writer, &whole, rows, positions, err);
}

parka_status log_writer_add_columns(log_writer *writer, const log_layout *layout, const col_array *rows,
                                    parka_error *err) {
    return add_block(writer, layout, rows, NULL, err);
}

parka_status log_writer_add_deletes(log_writer *writer, const col_array *record_keys, const col_array *ordering,
                                    parka_error *err) {
    /* A value of several fields came with version 9. The delete has won, so it can do without. */
    if (ordering && ordering->num_children > 1 && !tbl_deletes_order_by_many_fields(writer->target->keys.config))
        ordering = NULL;
    TRY(log_deletes_write(txn_instant(writer->target->txn), span_of_text(writer->target->stored_json),
                          writer->stat.partition, record_keys, ordering, &writer->blocks, err));
    return flush_blocks(writer, err);
}

parka_status log_writer_finish(log_writer *writer, parka_error *err) {
    TRY(txn_finish_upload(writer->target->txn, writer->upload, err));
    return txn_add_stat(writer->target->txn, &writer->stat, err);
}

void log_writer_close(log_writer *writer) {
    if (writer->upload) writer->upload->free(writer->upload);
    buf_clear(&writer->blocks);
    arena_clear(&writer->a);
}
