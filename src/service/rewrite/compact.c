#include "service/rewrite/compact.h"

#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "commit/rollback.h"
#include "datafile/carry.h"
#include "table/timeline/pending_services.h"

/* A compaction costs the base file's bytes. Waiting until the logs weigh half of that keeps the cost of a stream of
 * commits a fixed multiple of their size. A log weighs its bytes, and a little for having to be opened. */
#define LOG_FILE_WEIGHT_BYTES ((uint64_t)8 << 10)
#define LEAST_LOGS 5
#define LEAST_DEBT_BYTES ((uint64_t)1 << 20)
#define MANY_LOGS 20
#define MOST_WAITING_LOGS 64 /* Beside slow writers there may never be a moment at which no log has overtaken one. */

bool compact_is_due(const view_slice *slice) {
    uint64_t base_bytes = slice->base ? slice->base->size : 0;
    uint64_t debt_bytes = view_slice_bytes(slice) - base_bytes + slice->num_logs * LOG_FILE_WEIGHT_BYTES;
    return slice->num_logs >= LEAST_LOGS && debt_bytes >= base_bytes / 2 &&
           (debt_bytes >= LEAST_DEBT_BYTES || slice->num_logs >= MANY_LOGS);
}

parka_status compact_candidates(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *view,
                                slice_list *out, parka_error *err) {
    tbl_pending pending;
    *out = (slice_list){0};
    if (!state->config.mor) return PARKA_OK;
    TRY(pending_load(state, a, &pending, err));
    TRY(view_load(state, partitions, a, view, err));
    TRY(ARENA_NEW(a, out->at, view->count + 1, err));
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        TRY(view_slice_at(view, file_group, TL_NOW, a, &out->at[out->count], err));
        out->count +=
            out->at[out->count].num_logs && !pending_has(&pending, file_group->partition, file_group->file_id);
    }
    return PARKA_OK;
}

static void leave_later_logs(const char *instant, size_t most_logs, slice_list *slices) {
    size_t kept = 0;
    for (const view_slice *slice = slices->at; slice < slices->at + slices->count; slice++) {
        bool overtakes = strcmp(slice->logs[slice->num_logs - 1]->instant, instant) > 0;
        if (!overtakes || slice->num_logs >= most_logs) slices->at[kept++] = *slice;
    }
    slices->count = kept;
}

parka_status compact_leave_overtaking(const service_run *run, const tbl_state *state, size_t most_logs,
                                      slice_list *slices, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    for (size_t i = 0; run->settings.non_blocking && slices->count && i < timeline->count; i++) {
        const tl_instant *write = &timeline->at[i];
        bool is_foreign;
        if (write->completed || write->being_undone || !tl_changes_rows(write)) continue;
        TRY(heartbeat_beats_elsewhere(run->env, write->requested, &is_foreign, err));
        leave_later_logs(write->requested, is_foreign ? SIZE_MAX : most_logs, slices);
    }
    return PARKA_OK;
}

json_t *compact_plan(const tbl_env *env, slice_list slices) {
    json_t *plan = json_pack("{s[] sb}", "operations", "preserveHoodieMetadata", true);
    bool ok = plan;
    for (view_slice *slice = slices.at; ok && slice < slices.at + slices.count; slice++) {
        json_t *operation = service_plan_slice(env, slice, false);
        ok = json_add_to_list(plan, "operations", operation) &&
             json_put(operation, "baseInstantTime", json_string(view_slice_instant(slice))) &&
             json_put(operation, "metrics", service_plan_metrics((slice_list){1, slice}));
    }
    return json_if_whole(plan, ok);
}

static uint64_t count_delta_commits(const tl_timeline *timeline) {
    uint64_t count = 0;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action == ACTION_COMPACTION || instant->action == ACTION_COMMIT) count = 0;
        count += instant->commit && instant->action == ACTION_DELTA_COMMIT && !instant->commit->moves_rows_only;
    }
    return count;
}

static bool is_triggered(const tbl_compaction_trigger *trigger, const tbl_state *state, slice_list slices) {
    tl_time old = tl_time_of_epoch(state->env->clock->now_ms(state->env->clock) - (int64_t)trigger->seconds * 1000,
                                   state->config.zone);
    bool aged = false, counted = trigger->commits && count_delta_commits(&state->timeline) >= trigger->commits;
    uint64_t records = 0;
    for (const view_slice *slice = slices.at; slice < slices.at + slices.count; slice++) {
        const view_file *first = slice->logs[0];
        aged |= trigger->seconds && strcmp(first->writer ? first->writer->completed : first->completed, old.text) <= 0;
        for (size_t i = 0; i < slice->num_logs; i++) {
            const tl_write_stat *stat = slice->logs[i]->stat;
            if (stat) records += (uint64_t)(stat->num_writes + stat->num_deletes);
        }
    }
    return (trigger->records && records >= trigger->records) ||
           (trigger->needs_all ? aged && counted : aged || counted);
}

static parka_status choose_slices(const service_run *run, const tbl_state *state, arena *a, tbl_view *view,
                                  slice_list *out, parka_error *err) {
    const tbl_compaction_trigger *trigger = &run->settings.trigger;
    bool by_size = !trigger->commits && !trigger->seconds && !trigger->records;
    size_t kept = 0;
    TRY(compact_candidates(state, by_size ? run->partitions : NULL, a, view, out, err));
    bool all = !run->only_due || (!by_size && is_triggered(trigger, state, *out));
    for (size_t i = 0; i < out->count; i++) {
        if (all || (by_size && compact_is_due(&out->at[i]))) out->at[kept++] = out->at[i];
    }
    out->count = kept;
    return compact_leave_overtaking(run, state, run->only_due ? MOST_WAITING_LOGS : 0, out, err);
}

typedef struct {
    write_target *target;
    tbl_view view;
    slice_list slices;
} compaction;

static parka_status compact_slice(void *context, size_t index, parka_error *err) {
    compaction *c = context;
    view_slice slice = c->slices.at[index];
    base_file *file;

    view_slice_use_compacted_log(&slice);
    TRY(view_check_slice(&c->view, &slice, err));
    TRY(base_file_open(c->target, slice.group->partition, &slice, &file, err));

    parka_status rc = carry_open_old(file, err);
    if (!rc) rc = carry_all_rows(file, err);
    if (!rc) rc = base_file_finish(file, err);
    base_file_free(file);
    progress_step(&c->target->progress);
    return rc;
}

/* No conflict check is needed at the end: a log that completes after the plan joins the new slice, and a write of a
 * base file yields to the compaction. */
static parka_status execute(service_run *run, compaction *c, parka_error *err) {
    service_step step = service_step_of("compact", c->target, c->slices);
    service_work work = {.kind = REWRITE_COMPACT, .view = &c->view, .slices = c->slices};
    return service_execute(run, c->target, &step, &work, NULL, NULL, err);
}

parka_status compact_rewrite(write_target *target, const service_work *work, parka_error *err) {
    compaction c = {target, *work->view, work->slices};
    return pool_for(target->env->pool, c.slices.count, compact_slice, &c, err);
}

/* Before version 8 such a write's log would join the slice that the compaction ends. */
static parka_status check_no_write_is_pending(const tl_timeline *timeline, parka_error *err) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->completed || instant->action != ACTION_DELTA_COMMIT) continue;
        return err_set(err, PARKA_CONFLICT,
                       "the deltacommit %s has to finish or be rolled back before a compaction is planned",
                       instant->requested);
    }
    return PARKA_OK;
}

static parka_status schedule_and_execute(service_run *run, tbl_state *state, locked_table *locked, compaction *c,
                                         parka_error *err) {
    bool old = tbl_logs_name_slices(&state->config);
    if (old) TRY(check_no_write_is_pending(&state->timeline, err));
    json_t *plan = compact_plan(run->env, c->slices);
    parka_status rc = service_open_target(run, state, OPERATION_COMPACT, c->target, err);
    if (!rc) rc = txn_begin_with(locked, ACTION_COMPACTION, MODEL_COMPACTION_PLAN, plan, &c->target->txn, err);
    json_decref(plan);

    /* From now on writers name their logs for this instant, so it cannot be called off. */
    if (old && c->target->txn) txn_leave_behind(c->target->txn, TXN_WORK_TO_RESUME);
    locked_table_leave(locked);
    if (!rc && run->options.schedule_only) {
        service_step step = service_step_of("compact", c->target, c->slices);
        rc = service_report(run, &step, err);
        if (!rc) txn_leave_behind(c->target->txn, TXN_PLAN);
    } else if (!rc) {
        rc = execute(run, c, err);
    }
    target_close(c->target);
    return rc;
}

parka_status compact_slices(service_run *run, tbl_state *state, locked_table *locked, const tbl_view *view,
                            slice_list slices, parka_error *err) {
    write_target target;
    compaction c = {&target, *view, slices};
    return locked ? schedule_and_execute(run, state, locked, &c, err)
                  : service_report_plan(run, "compact", slices, err);
}

parka_status compact_base_files(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                parka_error *err) {
    arena a = {.mem = run->env->mem};
    tbl_view view;
    slice_list slices;
    parka_status rc = choose_slices(run, state, &a, &view, &slices, err);
    *out_has_work = !rc && slices.count;
    if (*out_has_work) rc = compact_slices(run, state, locked, &view, slices, err);
    arena_clear(&a);
    return rc;
}

/* An inflight compaction without a heartbeat may be Spark's and still running, so it is taken over only when the
 * user asks. */
static parka_status find_resumable(const service_run *run, const tbl_state *state, const tl_instant **out,
                                   parka_error *err) {
    *out = NULL;
    for (const tl_instant *instant = state->timeline.at; !*out && instant < state->timeline.at + state->timeline.count;
         instant++) {
        heartbeat_state liveness;
        if (instant->completed || instant->being_undone || instant->action != ACTION_COMPACTION) continue;
        TRY(heartbeat_examine(run->env, instant->requested, &liveness, err));
        bool waiting = !run->only_due || (!run->after_write && instant->state == TL_REQUESTED);
        if (heartbeat_has_stopped(liveness) || (liveness == HEARTBEAT_NONE && waiting)) *out = instant;
    }
    return PARKA_OK;
}

/* The plan's slices are those of the moment at which it was requested. */
static parka_status find_planned(const tbl_state *state, const tl_instant *instant, arena *a, compaction *c,
                                 parka_error *err) {
    tl_file_group_ids file_groups;
    TRY(pending_groups(state, ACTION_COMPACTION, instant->requested, a, &file_groups, err));
    TRY(view_load(state, NULL, a, &c->view, err));
    TRY(ARENA_NEW(a, c->slices.at, file_groups.count + 1, err));
    for (const tl_file_group_id *id = file_groups.at; id < file_groups.at + file_groups.count; id++) {
        const view_file_group *file_group = view_find(&c->view, id->partition, id->file_id);
        if (!file_group || file_group->replaced_by) continue;
        TRY(view_slice_at(&c->view, file_group, (tl_as_of){instant->requested, true, true}, a,
                          &c->slices.at[c->slices.count], err));
        c->slices.count += view_slice_exists(&c->slices.at[c->slices.count]);
    }
    return PARKA_OK;
}

static parka_status resume(service_run *run, tbl_state *state, locked_table *locked, const tl_instant *instant,
                           compaction *c, parka_error *err) {
    const char *time = instant->requested;
    file_listing leftovers;
    parka_status rc;

    TRY_DONE(service_open_target(run, state, OPERATION_COMPACT, c->target, err));
    TRY_DONE(target_set_schema_as_of(c->target, time, err));
    TRY_DONE(txn_resume(locked, instant, &c->target->txn, err));
    locked_table_leave(locked);
    TRY_DONE(rollback_find_compacted(state, time, &c->target->a, &leftovers, err));

    /* If we have been given up for dead, the leftovers may be the files of a later run that has committed. */
    TRY_DONE(txn_check_alive(c->target->txn, err));
    TRY_DONE(tbl_remove_files(run->env, &leftovers, err));
    TRY_DONE(markers_remove(run->env, time, err));
    rc = execute(run, c, err);

done:
    target_close(c->target);
    return rc;
}

parka_status compact_resume(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                            parka_error *err) {
    const tl_instant *instant;
    TRY(find_resumable(run, state, &instant, err));
    *out_has_work = instant;
    if (!instant) return PARKA_OK;
    arena a = {.mem = run->env->mem};
    write_target target;
    compaction c = {.target = &target};
    parka_status rc = find_planned(state, instant, &a, &c, err);
    if (!rc)
        rc = locked ? resume(run, state, locked, instant, &c, err) : service_report_plan(run, "compact", c.slices, err);
    arena_clear(&a);
    return rc;
}
