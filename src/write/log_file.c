#include "write/log_file.h"

#include "format/log/data.h"
#include "format/log/delete.h"
#include "write/edits.h"

typedef struct {
    write_job *job;
    tl_write_stat stat;
    store_upload *upload;
    col_array puts;
    col_array deleted_keys, deleted_orders;
    buf block;
} log_writer;

static parka_status emit(log_writer *w, parka_error *err) {
    TRY(buf_status(&w->block, err));
    span bytes = buf_span(&w->block);
    w->stat.size += bytes.size;
    w->block.size = 0;
    TRY(w->upload->output.write(&w->upload->output, bytes, err));
    return job_poll(w->job, err);
}

static parka_status add_meta_columns(const log_writer *w, col_array *batch, parka_error *err) {
    const char *instant = txn_instant(w->job->txn);
    char sequence[PARKA_INSTANT_SIZE + 4];
    stpcpy(stpcpy(sequence, instant), "_0_0");
    const char *values[META_COUNT] = {instant, sequence, NULL, w->stat.partition, w->stat.file_id};
    for (size_t i = 0; i < META_COUNT; i++) {
        if (!values[i]) continue;
        TRY(col_init(col_mem(batch), &meta_fields[i], &batch->children[i], err));
        TRY(col_append_repeated(&batch->children[i], span_of_text(values[i]), batch->length, err));
    }
    return keys_spell(&w->job->keys, &w->puts, &batch->children[META_RECORD_KEY], err);
}

static parka_status flush_puts(log_writer *w, parka_error *err) {
    const write_job *job = w->job;
    col_array batch;
    parka_status rc;
    if (!w->puts.length) return PARKA_OK;
    TRY_DONE(col_init_sparse(job->env->mem, &job->schema.stored, w->puts.length, &batch, err));
    TRY_DONE(add_meta_columns(w, &batch, err));
    for (size_t i = META_COUNT; i < batch.num_children; i++)
        batch.children[i] = col_move(&w->puts.children[i - META_COUNT]);
    TRY_DONE(log_data_write(job->settings.avro_logs ? LOG_AVRO : LOG_PARQUET, txn_instant(job->txn),
                            span_of_text(job->stored_json), &batch, &job->settings.parquet,
                            batch.length < 1024 ? NULL : job->env->pool, &w->block, err));
    w->stat.num_writes += (int64_t)batch.length;
    rc = emit(w, err);
done:
    col_clear(&batch);
    col_clear(&w->puts);
    return rc;
}

static parka_status flush_deletes(log_writer *w, parka_error *err) {
    if (!w->deleted_keys.length) return PARKA_OK;
    col_array *orders = w->deleted_orders.field ? &w->deleted_orders : NULL;
    TRY(log_deletes_write(txn_instant(w->job->txn), span_of_text(w->job->stored_json), w->stat.partition,
                          &w->deleted_keys, orders, &w->block, err));
    col_reset(&w->deleted_keys);
    if (orders) col_reset(orders);
    return emit(w, err);
}

static parka_status hold_order(log_writer *w, const col_array *const *fields, size_t row, edit_kind kind,
                               parka_error *err) {
    col_array *orders = &w->deleted_orders;
    if (kind == EDIT_DELETE) return col_append_nulls(orders, 1, err);
    for (size_t i = 0; i < orders->num_children; i++)
        TRY(col_append_range(&orders->children[i], fields[i], row, 1, err));
    return col_append_nested(orders, err);
}

static parka_status hold_deletes(log_writer *w, const col_array *edits, parka_error *err) {
    const tbl_keys *keys = &w->job->keys;
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    const col_array *text = col_at_path(edits, meta_fields[META_RECORD_KEY].name), *fields[KEYS_MAX_FIELDS] = {0};
    col_array spelt = {0};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < w->deleted_orders.num_children; i++)
        fields[i] = col_at_path(edits, keys->config->ordering_fields.at[i]);
    for (size_t row = 0; row < edits->length; row++) {
        if (kinds[row] == EDIT_PUT) continue;
        if (!text) TRY_DONE(keys_spell(keys, edits, &spelt, err));
        if (!text) text = &spelt;
        TRY_DONE(col_append_value(&w->deleted_keys, col_bytes_at(text, row), err));
        if (w->deleted_orders.field) TRY_DONE(hold_order(w, fields, row, kinds[row], err));
    }
done:
    col_clear(&spelt);
    return rc;
}

static parka_status hold_edits(void *self, const col_array *edits, parka_error *err) {
    log_writer *w = self;
    const write_job *job = w->job;
    TRY(edits_append_puts(job, edits, &w->puts, err));
    TRY(hold_deletes(w, edits, err));
    if (w->puts.length >= SPOOL_RUN_ROWS || col_size_bytes(&w->puts) >= job->spill.run_bytes / 2)
        TRY(flush_puts(w, err));
    return w->deleted_keys.length >= SPOOL_RUN_ROWS ? flush_deletes(w, err) : PARKA_OK;
}

/* Spark's CDC query finds the state before this log from the slice that the stat lists. */
static parka_status describe(log_writer *w, const write_group *group, arena *a, parka_error *err) {
    const view_slice *slice = &group->slice;
    tl_write_stat *stat = &w->stat;
    *stat = (tl_write_stat){
        .partition = slice->group->partition,
        .file_id = slice->group->file_id,
        .name = file_name_make(a, FILE_LOG, slice->group->file_id, txn_instant(w->job->txn)),
        .prev_commit = view_slice_instant(slice),
        .num_inserts = group->counts.inserts,
        .num_updates = group->counts.updates,
        .num_deletes = group->counts.deletes,
        .base_name = slice->base ? slice->base->name : NULL,
        .log_names.count = slice->num_logs + 1,
    };
    TRY(ARENA_NEW(a, stat->log_names.at, slice->num_logs + 1, err));
    for (size_t i = 0; i < slice->num_logs; i++) stat->log_names.at[i] = slice->logs[i]->name;
    stat->log_names.at[slice->num_logs] = stat->name;
    return stat->name ? PARKA_OK : err_memory(err);
}

parka_status log_file_write(write_job *job, const write_group *group, parka_error *err) {
    arena a = {.mem = job->env->mem};
    log_writer w = {.job = job, .block.mem = a.mem};
    parka_status rc;
    TRY_DONE(describe(&w, group, &a, err));
    TRY_DONE(col_init(a.mem, &keymap_strings, &w.deleted_keys, err));
    if (job->keys.order_type) TRY_DONE(col_init(a.mem, &job->keys.ordering, &w.deleted_orders, err));
    TRY_DONE(txn_upload(job->txn, w.stat.partition, w.stat.name, false, &w.upload, err));
    TRY_DONE(edits_visit(group, hold_edits, &w, err));
    TRY_DONE(flush_puts(&w, err));
    TRY_DONE(flush_deletes(&w, err));
    TRY_DONE(w.upload->finish(w.upload, err));
    rc = txn_add_stat(job->txn, &w.stat, err);
done:
    if (w.upload) w.upload->free(w.upload);
    col_clear(&w.puts);
    col_clear(&w.deleted_keys);
    col_clear(&w.deleted_orders);
    buf_clear(&w.block);
    arena_clear(&a);
    return rc;
}
