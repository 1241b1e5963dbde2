#include "write/stage/bulk_insert.h"

#include "column/keys/sortable.h"
#include "datafile/rolling_writer.h"
#include "util/budget.h"
#include "write/begin.h"
#include "write/only_changes.h"

#define MOST_OPEN_STREAMS 128

/* Keys that only rise cannot repeat, which spares the check its hash table. */
static parka_status note_order(write_input *input, const col_array *keys, parka_error *err) {
    bool rising = !input->last_key.length || col_sortable_less(&input->last_key, 0, keys, 0);
    for (size_t row = 1; !input->unsorted && row < keys->length; row++)
        rising &= col_sortable_less(keys, row - 1, keys, row);
    input->unsorted |= !rising;
    col_clear(&input->last_key);
    TRY(col_init(col_mem(keys), keys->field, &input->last_key, err));
    return col_append_range(&input->last_key, keys, keys->length - 1, 1, err);
}

static parka_status spool_keys(const staged_input *staged, write_input *input, const col_array *rows,
                               parka_error *err) {
    spool *keys = &input->streamed_keys;
    TRY(col_init_sparse(staged->target->env->mem, &staged->key_row, rows->length, &keys->tail, err));
    TRY(keys_of_batch(&staged->target->keys, rows, keys->tail.children, err));
    TRY(note_order(input, keys->tail.children, err));
    return spool_shelve(keys, err);
}

static parka_status put_rows(write_input *input, const col_array *rows, parka_error *err) {
    const staged_input *staged = input->owner;
    input->streamed_rows += (int64_t)rows->length;
    if (target_is_keyed(staged->target)) TRY(spool_keys(staged, input, rows, err));
    return rolling_writer_put(input->stream, rows, 0, err);
}

static parka_status put_rows_in_flight(void *self, size_t index, parka_error *err) {
    (void)index;
    write_input *input = self;
    parka_status rc = put_rows(input, &input->rows_in_flight, err);
    col_clear(&input->rows_in_flight);
    return rc;
}

static parka_status open_stream(staged_input *staged, write_input *input, parka_error *err) {
    input->owner = staged;
    input->streamed_keys = (spool){.area = &staged->target->spill, .schema = &staged->key_row};
    return rolling_writer_new(staged->target, input->path, &input->stream, err);
}

static bool may_open_stream(const bulk_inserter *inserter) {
    uint64_t most = budget_open_files(inserter->staged->target->env->mem);
    return inserter->open_streams < MIN(MAX(most, 1), MOST_OPEN_STREAMS);
}

static bool write_may_stream(const staged_input *staged) {
    const write_target *target = staged->target;
    if (target->first_state->is_task_state) return false; /* A task only stages its rows. */
    if (staged->rests_on_stored_rows) return false;       /* Any other commit would make it stage them again. */
    if (target->settings.index.buckets) return false;     /* Its rows have yet to be sorted into buckets. */
    if (only_changes_is_possible(staged)) return false;   /* Most of its rows may be stored already. */

    bool no_row_loses = !target_is_keyed(target) ||
                        (staged->options.unique_keys && !staged->has_flag && staged->scope != KEY_SCOPE_TABLE);
    return staged->options.mode == PARKA_APPEND || (staged_replaces(staged) && no_row_loses);
}

parka_status bulk_insert_offer(bulk_inserter *inserter, write_input *input, parka_error *err) {
    staged_input *staged = inserter->staged;
    const write_target *target = staged->target;
    thread_pool *pool = target->env->pool;
    if (!write_may_stream(staged) || !spool_tail_is_full(&input->input)) return PARKA_OK;
    if (!input->stream && !may_open_stream(inserter)) return PARKA_OK;
    if (!target->txn) TRY(write_begin_txn(staged, NULL, err));
    staged->streamed = true;
    if (!input->stream) {
        TRY(open_stream(staged, input, err));
        inserter->open_streams++;
    }

    /* About one batch for each thread is in flight, and at most one of each partition. */
    write_input **oldest =
        &inserter->in_flight[inserter->started++ % MIN(pool_threads(pool) + 1, BULK_INSERT_MOST_IN_FLIGHT)];
    if (*oldest) TRY(pool_finish(pool, &(*oldest)->job, err));
    TRY(pool_finish(pool, &input->job, err));
    *oldest = input;
    input->rows_in_flight = spool_take_tail(&input->input);
    pool_start(pool, &input->job, 1, put_rows_in_flight, input);
    return PARKA_OK;
}

static parka_status drain_input(void *self, size_t index, parka_error *err) {
    staged_input *staged = self;
    write_input *input = staged->inputs.at[index];
    spool_reader reader = {.from = &input->input};
    const col_array *rows;
    parka_status rc;

    if (!input->stream) TRY(open_stream(staged, input, err));
    TRY(spool_seal(&input->input, err));
    while (!(rc = spool_next(&reader, &rows, err)) && rows) TRY_DONE(put_rows(input, rows, err));
    if (!rc) rc = rolling_writer_finish(input->stream, err);
    spool_clear(&input->input);
    input->input = input->streamed_keys;
    input->streamed_keys = (spool){0};
    progress_step(&staged->target->progress);
done:
    spool_reader_clear(&reader);
    return rc;
}

parka_status bulk_insert_finish(bulk_inserter *inserter, parka_error *err) {
    staged_input *staged = inserter->staged;
    write_target *target = staged->target;
    if (!staged->streamed) return PARKA_OK;
    for (size_t i = 0; i < staged->inputs.count; i++)
        TRY(pool_finish(target->env->pool, &staged->inputs.at[i]->job, err));
    progress_enter_phase(&target->progress, "writing", staged->inputs.count);
    return pool_for(target->env->pool, staged->inputs.count, drain_input, staged, err);
}
