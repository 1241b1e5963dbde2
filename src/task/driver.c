#include "task/driver.h"

#include <stdio.h>

#include "column/pack.h"
#include "commit/markers.h"
#include "util/vec.h"

#define DEFAULT_TASK_BYTES ((uint64_t)256 << 20)

uint64_t driver_task_bytes(const parka_executor *executor) {
    return executor->task_bytes ? executor->task_bytes : DEFAULT_TASK_BYTES;
}

/* A heartbeat that is no instant's. Once it stops, recovery removes it and the markers' folder of its name. */
static parka_status start_lease(const write_target *target, driver_lease *out, parka_error *err) {
    util_clock *clock = target->env->clock;
    tl_time now = tl_time_of_epoch(clock->now_ms(clock), TL_UTC);
    (void)snprintf(out->name.text, sizeof out->name.text, "%.17s%06u", now.text,
                   (unsigned)(clock->random(clock) % 1000000));
    return heartbeat_start(target->env, out->name.text, &out->beat, err);
}

void driver_close(task_driver *driver) {
    const write_target *target = driver->target;
    driver_lease *scratch = &driver->scratch;
    if (!scratch->beat) return;
    heartbeat_stop(scratch->beat, markers_forget(target->env, scratch->name.text, NULL));
    markers_forget(target->env, scratch->name.text, NULL); /* What a stray worker added meanwhile. */
    target->env->store->ops->prune(target->env->store, MARKERS_FOLDER);
    target->env->store->ops->prune(target->env->store, HEARTBEAT_FOLDER);
}

/* Adds what every task of a write or service starts with. open_job in worker.c reads it. */
static void pack_head(const task_driver *driver, const driver_lease *lease, bool writes, buf *out) {
    const write_target *target = driver->target;
    buf_put_varint(out, target->commit.operation);
    wire_put_text(out, lease->name.text);
    wire_put_text(out, writes ? txn_instant(target->txn) : NULL);
    buf_put_varint(out, target->keys.names_in_keys);

    const staged_input *staged = driver->staged;
    if (!staged) return;
    buf_put_varint(out, staged->options.mode);
    buf_put_varint(out, staged->options.unique_keys);
    buf_put_varint(out, staged->options.replace_schema);
    buf_put_varint(out, staged->options.partial);
    buf_put_varint(out, target->settings.null_for_missing_columns);
    buf_put_varint(out, staged->scope == KEY_SCOPE_HOME_FIRST);
    buf_put_varint(out, staged->keys_are_unique);
    buf_put_varint(out, staged->partial.skips_stored_values);
    col_field_pack(driver->input_schema, out);
}

static parka_status execute(task_driver *driver, work_kind kind, const work_units *units, const driver_lease *lease,
                            parka_tasks **out, parka_error *err) {
    write_target *target = driver->target;
    const parka_executor *executor = driver->executor;
    parka_error failure = {0};
    TRY(tasks_new(target->table, kind, target->state ? target->state : target->first_state, &target->table_schema,
                  TL_NOW, out, err));
    pack_head(driver, lease, lease != &driver->scratch, &(*out)->head);
    /* A task gets one part of the input, whatever that weighs. */
    TRY(tasks_assign_units(*out, units, MAX(executor->workers, 1),
                           kind == WORK_STAGE ? 0 : driver_task_bytes(driver->executor), err));
    for (size_t i = 0; kind == WORK_STAGE && i < units->count; i++) tasks_listed(*out, i)->task.part = (int64_t)i;

    TRY(progress_poll(&target->progress, err));
    parka_status rc = executor->run(executor->user_data, *out, &failure);
    if (rc) return err_set(err, rc, "%s", *failure.message ? failure.message : "the executor failed");
    for (size_t i = 0; i < parka_tasks_count(*out); i++) {
        if (tasks_listed(*out, i)->result.at) continue;
        return err_set(err, PARKA_BAD_INPUT, "the executor reported no result for task %zu of %zu", i,
                       parka_tasks_count(*out));
    }
    target->progress.steps_done = target->progress.steps;
    return PARKA_OK;
}

static parka_status take_units(parka_tasks *tasks, void *context, unit_result_fn *take, parka_error *err) {
    for (size_t i = 0; i < parka_tasks_count(tasks); i++) {
        const listed_task *task = tasks_listed(tasks, i);
        wire_reader r = {.in = task->result, .a = &tasks->a};
        for (size_t unit = 0; unit < task->num_units; unit++) TRY(take(context, task->first_unit + unit, &r, err));
        TRY(wire_status(&r, err));
    }
    return PARKA_OK;
}

parka_status driver_run(task_driver *driver, work_kind kind, const work_units *units, unit_result_fn *take,
                        parka_error *err) {
    const write_target *target = driver->target;
    parka_tasks *tasks = NULL;
    if (!units->count) return PARKA_OK;
    if (!driver->scratch.beat) TRY(start_lease(target, &driver->scratch, err));
    parka_status rc = execute(driver, kind, units, &driver->scratch, &tasks, err);
    if (!rc) rc = take_units(tasks, units->context, take, err);
    parka_tasks_free(tasks);
    return rc;
}

typedef VEC(const char *) file_names;

/* Adds the workers' stats to the transaction, and fills `names`, sorted, with the names of their files. */
static parka_status take_stats(const write_target *target, parka_tasks *tasks, file_names *names, parka_error *err) {
    for (size_t i = 0; i < parka_tasks_count(tasks); i++) {
        wire_reader r = {.in = tasks_listed(tasks, i)->result, .a = &tasks->a};
        for (uint64_t left = wire_number(&r); left; left--) {
            tl_write_stat stat;
            task_unpack_stat(&r, &stat);
            TRY(wire_status(&r, err));
            TRY(txn_add_stat(target->txn, &stat, err));
            VEC_PUSH(names, stat.name);
            for (size_t j = 0; j < stat.num_cdc_files; j++) VEC_PUSH(names, stat.cdc_files[j].name);
        }
        TRY(wire_status(&r, err));
    }
    sort_items(names->at, names->count, sizeof(const char *), text_order);
    return VEC_STATUS(names, err);
}

/* Removes the marked files that `names` lacks, which are from runs whose result was not used. Each run has a write
 * token of its own, so no two runs share a name. */
static parka_status remove_unnamed(const write_target *target, const file_names *names, arena *a, parka_error *err) {
    size_t count = names->count, strays = 0;
    file_listing marked;
    TRY(markers_read(target->env, txn_instant(target->txn), a, &marked, err));

    for (size_t i = 0; i < marked.count; i++) {
        if (!count || !bsearch(&marked.at[i].name, names->at, count, sizeof(const char *), text_order))
            marked.at[strays++] = marked.at[i];
    }
    if (marked.count - strays < count)
        return err_set(err, PARKA_CONFLICT, "another writer rolled back the instant %s", txn_instant(target->txn));
    marked.count = strays;
    TRY(markers_abort_uploads(target->env, &marked, err));
    return tbl_remove_files(target->env, &marked, err);
}

/* The lease ends before the markers are listed. A run that is still going has then either marked its file, which is
 * removed here, or will find the lease gone and remove the file itself. */
parka_status driver_run_writers(task_driver *driver, work_kind kind, const work_units *units, parka_error *err) {
    const write_target *target = driver->target;
    file_names names = {.mem = target->env->mem};
    parka_tasks *tasks = NULL;
    driver_lease lease = {0};
    if (!units->count) return PARKA_OK;

    TRY(start_lease(target, &lease, err));
    txn_share(target->txn);
    parka_status rc = execute(driver, kind, units, &lease, &tasks, err);
    heartbeat_stop(lease.beat, false);
    if (!rc) rc = take_stats(target, tasks, &names, err);
    if (!rc) rc = remove_unnamed(target, &names, &tasks->a, err);
    VEC_CLEAR(&names);
    parka_tasks_free(tasks);
    return rc;
}
