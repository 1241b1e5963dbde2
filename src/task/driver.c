#include "task/driver.h"

#include <stdio.h>

#include "column/pack.h"
#include "commit/markers.h"

#define DEFAULT_TASK_BYTES ((uint64_t)256 << 20)

uint64_t driver_task_bytes(const parka_executor *executor) {
    return executor->task_bytes ? executor->task_bytes : DEFAULT_TASK_BYTES;
}

/* A heartbeat that is no instant's. Once it stops, recovery removes it and the markers' folder of its name. */
static parka_status start_lease(const write_job *job, job_lease *out, parka_error *err) {
    util_clock *clock = job->env->clock;
    tl_time now = tl_time_of_epoch(clock->now_ms(clock), TL_UTC);
    (void)snprintf(out->name.text, sizeof out->name.text, "%.17s%06u", now.text,
                   (unsigned)(clock->random(clock) % 1000000));
    return heartbeat_start(job->env, out->name.text, &out->beat, err);
}

void driver_close(write_job *job) {
    job_lease *scratch = &job->scratch;
    if (!scratch->beat) return;
    heartbeat_stop(scratch->beat, markers_forget(job->env, scratch->name.text, NULL));
    markers_forget(job->env, scratch->name.text, NULL); /* What a stray worker added meanwhile. */
    job->env->store->ops->prune(job->env->store, MARKERS_FOLDER);
    job->env->store->ops->prune(job->env->store, HEARTBEAT_FOLDER);
}

/* worker.c reads this. */
static void pack_job(const write_job *job, const job_lease *lease, bool writes, buf *out) {
    buf_put_varint(out, job->options.mode);
    buf_put_varint(out, job->options.unique_keys);
    buf_put_varint(out, job->options.replace_schema);
    wire_put_text(out, job->commit.operation);
    wire_put_text(out, lease->name.text);
    wire_put_text(out, writes ? txn_instant(job->txn) : NULL);
    buf_put_varint(out, job->keys.names_in_keys);
    buf_put_varint(out, job->settings.null_for_missing_columns);
    buf_put_varint(out, job->home_first);
    buf_put_varint(out, job->keys_are_unique);
    buf_put_varint(out, job->input_schema != NULL);
    if (job->input_schema) col_field_pack(job->input_schema, out);
}

static parka_status execute(write_job *job, work_kind kind, const work_units *units, const job_lease *lease,
                            parka_tasks **out, parka_error *err) {
    const parka_executor *executor = job->options.executor;
    parka_error failure = {0};
    TRY(tasks_new(job->table, kind, job->state ? job->state : job->first_state, &job->table_schema, TL_NOW, out, err));
    pack_job(job, lease, lease != &job->scratch, &(*out)->head);
    /* A task gets one part of the input, whatever that weighs. */
    TRY(tasks_assign_units(*out, units, MAX(executor->workers, 1),
                           kind == WORK_STAGE ? 0 : driver_task_bytes(job->options.executor), err));
    for (size_t i = 0; kind == WORK_STAGE && i < units->count; i++) tasks_listed(*out, i)->task.part = (int64_t)i;
    TRY(job_poll(job, err));
    parka_status rc = executor->run(executor->user_data, *out, &failure);
    if (rc) return err_set(err, rc, "%s", *failure.message ? failure.message : "the executor failed");
    for (size_t i = 0; i < parka_tasks_count(*out); i++) {
        if (tasks_listed(*out, i)->result.at) continue;
        return err_set(err, PARKA_BAD_INPUT, "the executor reported no result for task %zu of %zu", i,
                       parka_tasks_count(*out));
    }
    job->steps_done = job->steps;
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

parka_status driver_run(write_job *job, work_kind kind, const work_units *units, unit_result_fn *take,
                        parka_error *err) {
    parka_tasks *tasks = NULL;
    if (!units->count) return PARKA_OK;
    if (!job->scratch.beat) TRY(start_lease(job, &job->scratch, err));
    parka_status rc = execute(job, kind, units, &job->scratch, &tasks, err);
    if (!rc) rc = take_units(tasks, units->context, take, err);
    parka_tasks_free(tasks);
    return rc;
}

/* Appends to `names` those of the files, which the tasks hold. */
static parka_status take_stats(write_job *job, parka_tasks *tasks, buf *names, parka_error *err) {
    for (size_t i = 0; i < parka_tasks_count(tasks); i++) {
        wire_reader r = {.in = tasks_listed(tasks, i)->result, .a = &tasks->a};
        for (uint64_t left = wire_number(&r); left; left--) {
            tl_write_stat stat;
            task_unpack_stat(&r, &stat);
            TRY(wire_status(&r, err));
            TRY(txn_add_stat(job->txn, &stat, err));
            BUF_PUSH(names, stat.name);
            for (size_t j = 0; j < stat.num_change_files; j++) BUF_PUSH(names, stat.cdc_files[j].name);
        }
        TRY(wire_status(&r, err));
    }
    sort_items(names->data, BUF_COUNT(names, const char *), sizeof(const char *), text_order);
    return buf_status(names, err);
}

/* Each run of a task has a token of its own, so a name tells a file from those of other runs. */
static parka_status remove_unnamed(write_job *job, const buf *names, arena *a, parka_error *err) {
    size_t count = BUF_COUNT(names, const char *), strays = 0;
    file_listing marked;
    TRY(markers_read(job->env, txn_instant(job->txn), a, &marked, err));
    for (size_t i = 0; i < marked.count; i++) {
        if (!count || !bsearch(&marked.at[i].name, names->data, count, sizeof(const char *), text_order))
            marked.at[strays++] = marked.at[i];
    }
    if (marked.count - strays < count)
        return err_set(err, PARKA_CONFLICT, "another writer rolled back the instant %s", txn_instant(job->txn));
    marked.count = strays;
    TRY(markers_abort_uploads(job->env, &marked, err));
    return tbl_remove_files(job->env, &marked, err);
}

/* The lease ends before the markers are listed. A run that is still going has then either marked its file, which is
 * removed here, or will find the lease gone and remove the file itself. */
parka_status driver_run_writers(write_job *job, work_kind kind, const work_units *units, parka_error *err) {
    buf names = {.mem = job->env->mem};
    parka_tasks *tasks = NULL;
    job_lease lease = {0};
    if (!units->count) return PARKA_OK;
    TRY(start_lease(job, &lease, err));
    txn_share(job->txn);
    parka_status rc = execute(job, kind, units, &lease, &tasks, err);
    heartbeat_stop(lease.beat, false);
    if (!rc) rc = take_stats(job, tasks, &names, err);
    if (!rc) rc = remove_unnamed(job, &names, &tasks->a, err);
    buf_clear(&names);
    parka_tasks_free(tasks);
    return rc;
}
