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

static parka_status open_write(task_worker *w, bool names_in_keys, tl_operation operation, parka_error *err) {
    opened_task *task = w->task;
    write_target *target = &w->job.target;
    staged_input *staged = &w->job.staged;
    wire_reader *r = &task->in;

    parka_write_options options = {.mode = (parka_write_mode)wire_number_below(r, PARKA_DELETE_KEYS)};
    options.unique_keys = wire_number(r);
    options.replace_schema = wire_number(r);
    TRY(job_open(task->table, task->state, &write_local_steps, &options, &w->job, err));
    target->keys.names_in_keys = names_in_keys;
    target->settings.null_for_missing_columns = wire_number(r);
    staged->may_tag_home_first = wire_number(r);
    staged->keys_are_unique = wire_number(r);

    col_field *declared;
    TRY(ARENA_NEW(&target->a, declared, 1, err));
    col_field_unpack(r, declared);
    TRY(wire_status(r, err));
    w->input_schema = declared;

    /* A task that has rows settles its schemas as it stages them. */
    stager unused;
    if (!w->rows) TRY(stage_bind(staged, &(col_source){.schema = declared}, false, &unused, err));
    target->state = tbl_state_retain(task->state);
    target_begin_commit(target, operation);
    w->job.plan.view.state = target->state;
    return PARKA_OK;
}

/* Reads what pack_head in driver.c wrote. */
static parka_status open_job(task_worker *w, driver_signs *signs, parka_error *err) {
    opened_task *task = w->task;
    write_target *target = &w->job.target;
    wire_reader *r = &task->in;
    tl_operation operation = (tl_operation)wire_number_below(r, OPERATION_OTHER);
    signs->lease = wire_text(r);
    signs->instant = wire_text_or_null(r);
    bool names_in_keys = wire_number(r);

    if (work_is_service(task->kind)) {
        TRY(target_open_for_service(task->table, task->state, operation, NULL, NULL, target, err));
        target->keys.names_in_keys = names_in_keys;
    } else {
        TRY(open_write(w, names_in_keys, operation, err));
    }

    task_reach_units(task);
    target->files_made = task->number * FILES_PER_TASK;
    return wire_status(r, err);
}

static parka_status open_outputs(task_worker *w, driver_signs *signs, parka_error *err) {
    write_target *target = &w->job.target;
    uint64_t run = target->env->clock->random(target->env->clock);
    /* Hudi takes a write token for three integers. */
    const char *token =
        arena_printf(&target->a, "%zu-%" PRIu64 "-%" PRIu64, w->task->number, run >> 33, run & (uint64_t)INT32_MAX);
    w->shuffle_blocks.staged = &w->job.staged;
    w->shuffle_blocks.file = token ? arena_printf(&target->a, MARKERS_FOLDER "/%s/%s.rows", signs->lease, token) : NULL;
    if (!w->shuffle_blocks.file) return err_memory(err);
    if (target->env->store->ops->abort_uploads &&
        !(w->shuffle_blocks.marker = arena_printf(&target->a, "%s" MARKER_OF_SCRATCH, w->shuffle_blocks.file)))
        return err_memory(err);
    if (!signs->instant) return PARKA_OK;
    return txn_join(target->table, &target->settings, target->state->config.version, signs->instant, token,
                    check_driver, signs, &target->txn, err);
}

static parka_status finish(task_worker *w, driver_signs *signs, parka_error *err) {
    buf *result = &w->task->result;
    if (w->shuffle_blocks.upload) TRY(w->shuffle_blocks.upload->finish(w->shuffle_blocks.upload, err));
    if (w->job.target.txn) {
        size_t count;
        const tl_write_stat *stats = txn_stats(w->job.target.txn, &count);
        buf_put_varint(result, count);
        for (size_t i = 0; i < count; i++) task_pack_stat(&stats[i], result);
    }
    wire_seal(result);
    TRY(buf_status(result, err));
    TRY(check_driver(signs, err));
    if (w->job.target.txn) txn_hand_over(w->job.target.txn);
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
