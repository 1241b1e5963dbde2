#include "task/worker.h"

#include <inttypes.h>

#include "column/pack.h"
#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "write/stage/convert.h"
#include "write/steps.h"

#define FILES_PER_TASK 1000000 /* Keeps apart the numbers from which keyless rows get their keys. */

typedef struct {
    const tbl_env *env;
    const char *lease, *instant;
} driver_heartbeats;

/* Fails unless the driver still waits for this task. Both heartbeats are checked, since other writers roll the instant
 * back by its own, which may stop a little before the driver's lease. */
static parka_status check_driver(void *self, parka_error *err) {
    const driver_heartbeats *heartbeats = self;
    heartbeat_state liveness;
    TRY(heartbeat_examine(heartbeats->env, heartbeats->lease, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE && heartbeats->instant)
        TRY(heartbeat_examine(heartbeats->env, heartbeats->instant, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE) return PARKA_OK;
    return err_set(err, PARKA_IO,
                   "no driver waits for this task at %s: it has finished or died, or this machine does not share its "
                   "storage",
                   heartbeats->env->store->uri);
}

static parka_status open_write(task_worker *worker, bool names_in_keys, tl_operation operation, parka_error *err) {
    opened_task *task = worker->task;
    write_target *target = &worker->job.target;
    staged_input *staged = &worker->job.staged;
    wire_reader *r = &task->in;

    parka_write_options options = {.mode = (parka_write_mode)wire_number_below(r, PARKA_DELETE_KEYS + 1)};
    options.unique_keys = wire_number(r);
    options.replace_schema = wire_number(r);
    options.partial = wire_number(r);
    TRY(job_open(task->table, task->state, &write_local_steps, &options, &worker->job, err));
    target->keys.names_in_keys = names_in_keys;
    target->settings.null_for_missing_columns = wire_number(r);
    staged->may_tag_home_first = wire_number(r);
    staged->keys_are_unique = wire_number(r);
    bool skips_stored_values = wire_number(r);

    col_field *declared;
    TRY(ARENA_NEW(&target->a, declared, 1, err));
    col_field_unpack(r, declared);
    TRY(wire_status(r, err));
    worker->input_schema = declared;

    /* A task that has rows settles its schemas as it stages them. */
    stager unused;
    if (!worker->rows) TRY(stage_bind(staged, &(col_source){.schema = declared}, false, &unused, err));
    staged->partial.skips_stored_values &= skips_stored_values;
    target->state = tbl_state_retain(task->state);
    target_begin_commit(target, operation);
    worker->job.plan.view.state = target->state;
    return PARKA_OK;
}

/* Reads what pack_head in driver.c wrote. */
static parka_status open_job(task_worker *worker, driver_heartbeats *heartbeats, parka_error *err) {
    opened_task *task = worker->task;
    write_target *target = &worker->job.target;
    wire_reader *r = &task->in;
    tl_operation operation = (tl_operation)wire_number_below(r, OPERATION_OTHER);
    heartbeats->lease = wire_text(r);
    heartbeats->instant = wire_text_or_null(r);
    bool names_in_keys = wire_number(r);

    if (work_is_service(task->kind)) {
        TRY(target_open_for_service(task->table, task->state, operation, NULL, NULL, target, err));
        target->keys.names_in_keys = names_in_keys;
    } else {
        TRY(open_write(worker, names_in_keys, operation, err));
    }

    task_reach_units(task);
    target->files_made = task->number * FILES_PER_TASK;
    return wire_status(r, err);
}

static parka_status open_outputs(task_worker *worker, driver_heartbeats *heartbeats, parka_error *err) {
    write_target *target = &worker->job.target;
    uint64_t run = target->env->clock->random(target->env->clock);
    /* Hudi takes a write token for three integers. */
    const char *token = arena_printf(&target->a, "%zu-%" PRIu64 "-%" PRIu64, worker->task->number, run >> 33,
                                     run & (uint64_t)INT32_MAX);
    worker->shuffle_blocks.staged = &worker->job.staged;
    worker->shuffle_blocks.file =
        token ? arena_printf(&target->a, MARKERS_FOLDER "/%s/%s.rows", heartbeats->lease, token) : NULL;
    if (!worker->shuffle_blocks.file) return err_memory(err);
    if (target->env->store->ops->abort_uploads &&
        !(worker->shuffle_blocks.marker =
              arena_printf(&target->a, "%s" MARKER_OF_SCRATCH, worker->shuffle_blocks.file)))
        return err_memory(err);
    if (!heartbeats->instant) return PARKA_OK;
    return txn_join(target->table, &target->settings, target->state->config.version, heartbeats->instant, token,
                    check_driver, heartbeats, &target->txn, err);
}

static parka_status finish(task_worker *worker, driver_heartbeats *heartbeats, parka_error *err) {
    buf *result = &worker->task->result;
    if (worker->shuffle_blocks.upload) TRY(worker->shuffle_blocks.upload->finish(worker->shuffle_blocks.upload, err));
    if (worker->job.target.txn) {
        size_t count;
        const tl_write_stat *stats = txn_stats(worker->job.target.txn, &count);
        buf_put_varint(result, count);
        for (size_t i = 0; i < count; i++) task_pack_stat(&stats[i], result);
    }

    wire_seal(result);
    TRY(buf_status(result, err));
    TRY(check_driver(heartbeats, err));
    if (worker->job.target.txn) txn_hand_over(worker->job.target.txn);
    return PARKA_OK;
}

parka_status worker_run(opened_task *task, col_source *rows, worker_fn *work, parka_error *err) {
    store *s = task->table->env.store;
    driver_heartbeats heartbeats = {.env = &task->table->env};
    task_worker worker = {.task = task, .rows = rows};
    parka_status rc = open_job(&worker, &heartbeats, err);
    if (!rc) rc = check_driver(&heartbeats, err);
    if (!rc) rc = open_outputs(&worker, &heartbeats, err);
    if (!rc) rc = work(&worker, err);
    if (!rc) rc = finish(&worker, &heartbeats, err);
    if (worker.shuffle_blocks.upload) {
        worker.shuffle_blocks.upload->free(worker.shuffle_blocks.upload);
        if (rc) s->ops->remove(s, worker.shuffle_blocks.file, false, NULL);
        if (worker.shuffle_blocks.marker) s->ops->remove(s, worker.shuffle_blocks.marker, false, NULL);
    }
    job_close(&worker.job);
    return rc;
}
