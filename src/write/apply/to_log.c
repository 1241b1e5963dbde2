#include "write/apply/to_log.h"

#include "datafile/log_writer.h"
#include "write/apply/edits.h"

typedef struct {
    const staged_input *staged;
    log_writer log;
    col_array puts;
    buf positions; /* A uint32 for each of `puts` that replaces a known row of the base file. */
    col_array deleted_keys, deleted_orders;
} edit_logger;

static parka_status add_meta_columns(const edit_logger *w, col_array *batch, parka_error *err) {
    const char *instant = txn_instant(w->staged->target->txn);
    char sequence[PARKA_INSTANT_SIZE + 4];
    stpcpy(stpcpy(sequence, instant), "_0_0");
    const char *values[META_COUNT] = {instant, sequence, NULL, w->log.stat.partition, w->log.stat.file_id};
    bool filled = w->staged->target->keys.config->has_meta_columns;
    for (size_t i = 0; i < META_COUNT; i++) {
        if (filled && !values[i]) continue;
        TRY(col_init(col_mem(batch), &meta_fields[i], &batch->children[i], err));
        TRY(filled ? col_append_repeated(&batch->children[i], span_of_text(values[i]), batch->length, err)
                   : col_append_nulls(&batch->children[i], batch->length, err));
    }
    return filled ? keys_format(&w->staged->target->keys, &w->puts, &batch->children[META_RECORD_KEY], err) : PARKA_OK;
}

static parka_status flush_puts(edit_logger *w, parka_error *err) {
    const write_target *target = w->staged->target;
    col_array batch;
    parka_status rc;
    if (!w->puts.length) return PARKA_OK;
    TRY_DONE(col_init_sparse(target->env->mem, &target->schema.stored, w->puts.length, &batch, err));
    TRY_DONE(add_meta_columns(w, &batch, err));
    for (size_t i = META_COUNT; i < batch.num_children; i++)
        batch.children[i] = col_move(&w->puts.children[i - META_COUNT]);
    bool all_known = BUF_COUNT(&w->positions, uint32_t) == batch.length;
    rc = log_writer_add_rows(&w->log, &batch, all_known ? BUF_ITEMS(&w->positions, uint32_t) : NULL, err);
done:
    col_clear(&batch);
    col_clear(&w->puts);
    w->positions.size = 0;
    return rc;
}

static parka_status flush_deletes(edit_logger *w, parka_error *err) {
    if (!w->deleted_keys.length) return PARKA_OK;
    col_array *orders = w->deleted_orders.field ? &w->deleted_orders : NULL;
    TRY(log_writer_add_deletes(&w->log, &w->deleted_keys, orders, err));
    col_reset(&w->deleted_keys);
    if (orders) col_reset(orders);
    return PARKA_OK;
}

static parka_status hold_order(edit_logger *w, const col_array *const *fields, size_t row, edit_kind kind,
                               parka_error *err) {
    col_array *orders = &w->deleted_orders;
    if (kind == EDIT_DELETE) return col_append_nulls(orders, 1, err);
    for (size_t i = 0; i < orders->num_children; i++)
        TRY(col_append_range(&orders->children[i], fields[i], row, 1, err));
    return col_append_nested(orders, err);
}

static parka_status hold_deletes(edit_logger *w, const col_array *edits, parka_error *err) {
    const tbl_keys *keys = &w->staged->target->keys;
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    const col_array *text = col_at_path(edits, meta_fields[META_RECORD_KEY].name), *fields[KEYS_MAX_FIELDS] = {0};
    col_array formatted = {0};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < w->deleted_orders.num_children; i++)
        fields[i] = col_at_path(edits, keys->config->ordering_fields.at[i]);
    for (size_t row = 0; row < edits->length; row++) {
        if (kinds[row] == EDIT_PUT) continue;
        if (!text) TRY_DONE(keys_format(keys, edits, &formatted, err));
        if (!text) text = &formatted;
        TRY_DONE(col_append_value(&w->deleted_keys, col_bytes_at(text, row), err));
        if (w->deleted_orders.field) TRY_DONE(hold_order(w, fields, row, kinds[row], err));
    }
done:
    col_clear(&formatted);
    return rc;
}

static parka_status flush_full_puts(edit_logger *w, parka_error *err) {
    bool full = w->puts.length >= SPOOL_RUN_ROWS || col_size_bytes(&w->puts) >= w->staged->target->spill.run_bytes / 2;
    return full ? flush_puts(w, err) : PARKA_OK;
}

static parka_status hold_inserts(edit_logger *w, const spool *inserts, parka_error *err) {
    spool_reader reader = {.from = inserts};
    const col_array *rows;
    parka_status rc;
    while (!(rc = spool_next(&reader, &rows, err)) && rows) {
        if (!w->puts.field) TRY_DONE(col_init(w->staged->target->env->mem, &w->staged->row, &w->puts, err));
        TRY_DONE(col_append_range(&w->puts, rows, 0, rows->length, err));
        TRY_DONE(flush_full_puts(w, err));
    }
done:
    spool_reader_clear(&reader);
    return rc;
}

static parka_status hold_positions(edit_logger *w, const col_array *edits, parka_error *err) {
    const uint32_t *kinds = edits_column(edits, EDIT_KIND), *positions = edits_column(edits, EDIT_POSITION);
    for (size_t row = 0; row < edits->length; row++) {
        if (kinds[row] == EDIT_PUT && positions[row] != KEY_ABSENT) BUF_PUSH(&w->positions, positions[row]);
    }
    return buf_status(&w->positions, err);
}

static parka_status hold_edits(void *self, const col_array *edits, parka_error *err) {
    edit_logger *w = self;
    const staged_input *staged = w->staged;
    TRY(edits_append_puts(staged, edits, &w->puts, err));
    TRY(hold_positions(w, edits, err));
    TRY(hold_deletes(w, edits, err));
    TRY(flush_full_puts(w, err));
    return w->deleted_keys.length >= SPOOL_RUN_ROWS ? flush_deletes(w, err) : PARKA_OK;
}

parka_status apply_to_log(const staged_input *staged, const write_group *group, parka_error *err) {
    write_target *target = staged->target;
    edit_logger w = {.staged = staged, .positions.mem = target->env->mem};
    parka_status rc;
    TRY_DONE(log_writer_open(target, &group->slice, NULL, &w.log, err));
    TRY_DONE(col_init(target->env->mem, &keymap_strings, &w.deleted_keys, err));
    if (target->keys.order_type) TRY_DONE(col_init(target->env->mem, &target->keys.ordering, &w.deleted_orders, err));
    TRY_DONE(edits_visit(group, hold_edits, &w, err));
    if (group->inserts) TRY_DONE(hold_inserts(&w, group->inserts, err));
    TRY_DONE(flush_puts(&w, err));
    TRY_DONE(flush_deletes(&w, err));
    w.log.stat.num_inserts = group->counts.inserts + (group->inserts ? (int64_t)group->inserts->rows : 0);
    w.log.stat.num_updates = group->counts.updates;
    w.log.stat.num_deletes = group->counts.deletes;
    rc = log_writer_finish(&w.log, err);
done:
    log_writer_close(&w.log);
    col_clear(&w.puts);
    buf_clear(&w.positions);
    col_clear(&w.deleted_keys);
    col_clear(&w.deleted_orders);
    return rc;
}
