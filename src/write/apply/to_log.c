#include "write/apply/to_log.h"

#include "datafile/log_writer.h"
#include "util/vec.h"
#include "write/apply/edits.h"
#include "write/partial_upsert.h"

/* Gathers edits until they fill a block. */
typedef struct {
    const staged_input *staged;
    log_writer log;
    const log_layout *partial_layout; /* Of `puts`, or NULL while they are logged whole. */
    col_array puts;
    VEC(uint32_t) positions; /* For each of `puts` that replaces a known row of the base file. */
    col_array deleted_keys, deleted_orders;
} edit_logger;

static parka_status add_meta_columns(const edit_logger *logger, col_array *batch, parka_error *err) {
    const char *instant = txn_instant(logger->staged->target->txn);
    char sequence[PARKA_INSTANT_SIZE + 4];
    stpcpy(stpcpy(sequence, instant), "_0_0");

    const char *values[META_COUNT] = {instant, sequence, NULL, logger->log.stat.partition, logger->log.stat.file_id};
    bool filled = logger->staged->target->keys.config->has_meta_columns;
    for (size_t i = 0; i < META_COUNT; i++) {
        if (filled && !values[i]) continue;
        TRY(col_init(col_mem(batch), &meta_fields[i], &batch->children[i], err));
        TRY(filled ? col_append_repeated(&batch->children[i], span_of_text(values[i]), batch->length, err)
                   : col_append_nulls(&batch->children[i], batch->length, err));
    }
    return filled ? keys_format(&logger->staged->target->keys, &logger->puts, &batch->children[META_RECORD_KEY], err)
                  : PARKA_OK;
}

static parka_status flush_puts(edit_logger *logger, parka_error *err) {
    const write_target *target = logger->staged->target;
    col_array batch;
    parka_status rc;
    if (!logger->puts.length) return PARKA_OK;
    TRY_DONE(col_init_sparse(target->env->mem, &target->schema.stored, logger->puts.length, &batch, err));
    TRY_DONE(add_meta_columns(logger, &batch, err));
    for (size_t i = META_COUNT; i < batch.num_children; i++)
        batch.children[i] = col_move(&logger->puts.children[i - META_COUNT]);
    bool all_known = logger->positions.count == batch.length;
    if (logger->partial_layout) rc = log_writer_add_columns(&logger->log, logger->partial_layout, &batch, err);
    else rc = log_writer_add_rows(&logger->log, &batch, all_known ? logger->positions.at : NULL, err);
done:
    col_clear(&batch);
    col_clear(&logger->puts);
    VEC_RESET(&logger->positions);
    return rc;
}

static parka_status flush_deletes(edit_logger *logger, parka_error *err) {
    if (!logger->deleted_keys.length) return PARKA_OK;
    col_array *orders = logger->deleted_orders.field ? &logger->deleted_orders : NULL;
    TRY(log_writer_add_deletes(&logger->log, &logger->deleted_keys, orders, err));
    col_reset(&logger->deleted_keys);
    if (orders) col_reset(orders);
    return PARKA_OK;
}

static parka_status buffer_ordering_value(edit_logger *logger, const col_array *const *fields, size_t row,
                                          edit_kind kind, parka_error *err) {
    col_array *orders = &logger->deleted_orders;
    if (kind == EDIT_DELETE) return col_append_nulls(orders, 1, err);
    for (size_t i = 0; i < orders->num_children; i++)
        TRY(col_append_range(&orders->children[i], fields[i], row, 1, err));
    return col_append_nested(orders, err);
}

static parka_status buffer_deletes(edit_logger *logger, const col_array *edits, parka_error *err) {
    const tbl_keys *keys = &logger->staged->target->keys;
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    const col_array *text = col_at_path(edits, meta_fields[META_RECORD_KEY].name), *fields[KEYS_MAX_FIELDS] = {0};
    col_array formatted = {0};
    parka_status rc = PARKA_OK;

    for (size_t i = 0; i < logger->deleted_orders.num_children; i++)
        fields[i] = col_at_path(edits, keys->config->ordering_fields.at[i]);
    for (size_t row = 0; row < edits->length; row++) {
        if (kinds[row] == EDIT_PUT) continue;
        if (!text) TRY_DONE(keys_format(keys, edits, &formatted, err));
        if (!text) text = &formatted;
        TRY_DONE(col_append_value(&logger->deleted_keys, col_bytes_at(text, row), err));
        if (logger->deleted_orders.field) TRY_DONE(buffer_ordering_value(logger, fields, row, kinds[row], err));
    }
done:
    col_clear(&formatted);
    return rc;
}

static parka_status flush_full_puts(edit_logger *logger, parka_error *err) {
    bool full = logger->puts.length >= SPOOL_RUN_ROWS ||
                col_size_bytes(&logger->puts) >= logger->staged->target->spill.run_bytes / 2;
    return full ? flush_puts(logger, err) : PARKA_OK;
}

static parka_status buffer_inserts(edit_logger *logger, const spool *inserts, parka_error *err) {
    spool_reader reader = {.from = inserts};
    const col_array *rows;
    parka_status rc;
    while (!(rc = spool_next(&reader, &rows, err)) && rows) {
        if (!logger->puts.field)
            TRY_DONE(col_init(logger->staged->target->env->mem, &logger->staged->row, &logger->puts, err));
        TRY_DONE(col_append_range(&logger->puts, rows, 0, rows->length, err));
        TRY_DONE(flush_full_puts(logger, err));
    }
done:
    spool_reader_clear(&reader);
    return rc;
}

static parka_status buffer_positions(edit_logger *logger, const col_array *edits, parka_error *err) {
    const uint32_t *kinds = edits_column(edits, EDIT_KIND), *positions = edits_column(edits, EDIT_POSITION);
    for (size_t row = 0; row < edits->length; row++) {
        if (kinds[row] == EDIT_PUT && positions[row] != KEY_ABSENT) VEC_PUSH(&logger->positions, positions[row]);
    }
    return VEC_STATUS(&logger->positions, err);
}

static parka_status buffer_edits(void *self, const col_array *edits, parka_error *err) {
    edit_logger *logger = self;
    const staged_input *staged = logger->staged;
    TRY(edits_append_puts(staged, edits, &logger->puts, err));
    TRY(buffer_positions(logger, edits, err));
    TRY(buffer_deletes(logger, edits, err));
    TRY(flush_full_puts(logger, err));

    size_t deleted_bytes = col_size_bytes(&logger->deleted_keys) + col_size_bytes(&logger->deleted_orders);
    bool is_full =
        logger->deleted_keys.length >= SPOOL_RUN_ROWS || deleted_bytes >= staged->target->spill.run_bytes / 2;
    return is_full ? flush_deletes(logger, err) : PARKA_OK;
}

parka_status apply_to_log(const staged_input *staged, const write_file_group *file_group, parka_error *err) {
    write_target *target = staged->target;
    edit_logger logger = {.staged = staged, .positions.mem = target->env->mem};
    parka_status rc;

    TRY_DONE(log_writer_open(target, &file_group->slice, NULL, &logger.log, err));
    TRY_DONE(col_init(target->env->mem, &keymap_strings, &logger.deleted_keys, err));
    if (target->keys.order_type)
        TRY_DONE(col_init(target->env->mem, &target->keys.ordering, &logger.deleted_orders, err));

    if (partial_upsert_logs_partially(staged, file_group)) logger.partial_layout = staged->partial.layout;
    TRY_DONE(edits_visit(file_group, buffer_edits, &logger, err));
    if (logger.partial_layout) TRY_DONE(flush_puts(&logger, err));
    logger.partial_layout = NULL;

    if (file_group->inserts) TRY_DONE(buffer_inserts(&logger, file_group->inserts, err));
    TRY_DONE(flush_puts(&logger, err));
    TRY_DONE(flush_deletes(&logger, err));
    logger.log.stat.num_inserts =
        file_group->counts.inserts + (file_group->inserts ? (int64_t)file_group->inserts->rows : 0);
    logger.log.stat.num_updates = file_group->counts.updates;
    logger.log.stat.num_deletes = file_group->counts.deletes;
    rc = log_writer_finish(&logger.log, err);
done:
    log_writer_close(&logger.log);
    col_clear(&logger.puts);
    VEC_CLEAR(&logger.positions);
    col_clear(&logger.deleted_keys);
    col_clear(&logger.deleted_orders);
    return rc;
}
