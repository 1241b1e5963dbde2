#include "task/worker.h"

#include <inttypes.h>

#include "column/pack.h"
#include "commit/markers.h"
#include "write/stage/convert.h"

#define FILES_PER_TASK 1000000 /* Keeps apart the numbers from which keyless rows get their keys. */

typedef struct {
    const tbl_env *env;
    const char *lease, *instant;
} driver_signs;

/* Others roll an instant back by its own heartbeat, which may stop a little before the lease. */
static parka_status check_driver(void *self, parka_error *err) {
    const driver_signs *signs = self;
    heartbeat_state liveness;
    TRY(heartbeat_examine(signs->env, signs->lease, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE && signs->instant)
        TRY(heartbeat_examine(signs->env, signs->instant, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE) return PARKA_OK;
    return err_set(err, PARKA_IO,
                   "no driver waits for this task at %s: it has finished or died, or this machine does not share its "
                   "storage",
                   signs->env->store->uri);
}

static parka_status bind_input(task_worker *w, parka_error *err) {
    write_job *job = &w->job;
    col_field *declared;
    stager unused;
    TRY(ARENA_NEW(&job->a, declared, 1, err));
    col_field_unpack(&w->task->in, declared);
    TRY(wire_status(&w->task->in, err));
    job->input_schema = declared;
    return w->rows ? PARKA_OK : stage_bind(job, &(col_source){.schema = declared}, false, &unused, err);
}

static parka_status open_job(task_worker *w, driver_signs *signs, parka_error *err) {
    opened_task *task = w->task;
    write_job *job = &w->job;
    wire_reader *r = &task->in;
    parka_write_options options = {.mode = (parka_write_mode)wire_number_below(r, PARKA_DELETE_KEYS)};
    options.unique_keys = wire_number(r);
    options.replace_schema = wire_number(r);
    const char *operation = wire_text_or_null(r);
    signs->lease = wire_text(r);
    signs->instant = wire_text_or_null(r);
    TRY(job_open(task->table, task->state, &options, job, err));
    job->commit.operation = operation;
    job->keys.names_in_keys = wire_number(r);
    job->settings.null_for_missing_columns = wire_number(r);
    job->home_first = wire_number(r);
    job->keys_are_unique = wire_number(r);
    job->moves_rows_only = !wire_number(r);
    TRY(job->moves_rows_only ? job_set_schema(job, &job->table_schema.user, err) : bind_input(w, err));
    job->state = task->state;
    job->state->references++;
    job->view.state = job->state;
    job->reader = (read_context){job->env, job->state, &job->schema, &job->keys, .counts = NULL};
    task_reach_units(task);
    job->files_made = task->number * FILES_PER_TASK;
    return wire_status(r, err);
}

static parka_status open_outputs(task_worker *w, driver_signs *signs, parka_error *err) {
    write_job *job = &w->job;
    uint64_t run = job->env->clock->random(job->env->clock);
    /* Hudi takes a write token for three integers. */
    const char *token =
        arena_printf(&job->a, "%zu-%" PRIu64 "-%" PRIu64, w->task->number, run >> 33, run & (uint64_t)INT32_MAX);
    w->shuffle_blocks.job = job;
    w->shuffle_blocks.file = token ? arena_printf(&job->a, MARKERS_FOLDER "/%s/%s.rows", signs->lease, token) : NULL;
    if (!w->shuffle_blocks.file) return err_memory(err);
    if (job->env->store->ops->abort_uploads &&
        !(w->shuffle_blocks.marker = arena_printf(&job->a, "%s" MARKER_OF_SCRATCH, w->shuffle_blocks.file)))
        return err_memory(err);
    if (!signs->instant) return PARKA_OK;
    return txn_join(job->table, &job->settings, job->state->config.version, signs->instant, token, check_driver, signs,
                    &job->txn, err);
}

static parka_status finish(task_worker *w, driver_signs *signs, parka_error *err) {
    buf *result = &w->task->result;
    if (w->shuffle_blocks.upload) TRY(w->shuffle_blocks.upload->finish(w->shuffle_blocks.upload, err));
    if (w->job.txn) {
        size_t count;
        const tl_write_stat *stats = txn_stats(w->job.txn, &count);
        buf_put_varint(result, count);
        for (size_t i = 0; i < count; i++) task_pack_stat(&stats[i], result);
    }
    wire_seal(result);
    TRY(buf_status(result, err));
    TRY(check_driver(signs, err));
    if (w->job.txn) txn_hand_over(w->job.txn);
    return PARKA_OK;
}

parka_status worker_run(opened_task *task, col_source *rows, worker_fn *work, parka_error *err) {
    store *s = task->table->env.store;
    driver_signs signs = {.env = &task->table->env};
    task_worker w = {.task = task, .rows = rows};
    parka_status rc = open_job(&w, &signs, err);
    if (!rc) rc = check_driver(&signs, err);
    if (!rc) rc = open_outputs(&w, &signs, err);
    if (!rc) rc = work(&w, err);
    if (!rc) rc = finish(&w, &signs, err);
    if (w.shuffle_blocks.upload) {
        w.shuffle_blocks.upload->free(w.shuffle_blocks.upload);
        if (rc) s->ops->remove(s, w.shuffle_blocks.file, false, NULL);
        if (w.shuffle_blocks.marker) s->ops->remove(s, w.shuffle_blocks.marker, false, NULL);
    }
    job_close(&w.job);
    return rc;
}
