#include "service/restore.h"

#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "commit/rollback.h"
#include "commit/v6_logs.h"
#include "read/constraint_scan.h"
#include "service/settings/settings.h"
#include "service/stranded_indexes.h"
#include "table/schema/history_files.h"
#include "table/timeline/instant_files.h"
#include "table/timeline/time/as_of.h"

static const tl_instant *find_savepoint(const tl_timeline *timeline, const char *requested) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action == ACTION_SAVEPOINT && !strcmp(instant->requested, requested)) return instant;
    }
    return NULL;
}

/* The completion time of the savepoint's commit, or failing that its requested time. */
static const char *saved_until(const tl_timeline *timeline, const tl_instant *savepoint) {
    const tl_instant *commit = tl_find_write(timeline, savepoint->requested);
    return commit && commit->completed ? commit->completed : savepoint->requested;
}

/* NULL if there is none. */
static const tl_instant *latest_savepoint(const tl_timeline *timeline) {
    const tl_instant *latest = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action != ACTION_SAVEPOINT) continue;
        if (!latest || strcmp(saved_until(timeline, instant), saved_until(timeline, latest)) > 0) latest = instant;
    }
    return latest;
}

static parka_status refuse_no_savepoint(parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "the table has no savepoint");
}

/* Gives the table's slices as of a time, or PARKA_HISTORY_CLEANED if any of their files is gone. */
static parka_status find_readable_slices(const tbl_state *state, tl_as_of as_of, arena *a, slice_list *out,
                                         parka_error *err) {
    tbl_view view;
    *out = (slice_list){0};
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (!instant->completed && instant->action == ACTION_CLEAN)
            return err_set(err, PARKA_CONFLICT, "the clean %s has to finish first", instant->requested);
    }

    TRY(view_load_listed(state, NULL, a, &view, err));
    TRY(ARENA_NEW(a, out->at, view.count + 1, err));
    for (size_t i = 0; i < view.count; i++) {
        TRY(view_slice_at(&view, &view.at[i], as_of, a, &out->at[out->count], err));
        TRY(view_check_slice(&view, &out->at[out->count], err));
        out->count += view_slice_exists(&out->at[out->count]);
    }
    return PARKA_OK;
}

static json_t *savepoint_record(const tbl_env *env, slice_list slices) {
    json_t *record = json_pack("{ss sI ss s{}}", "savepointedBy", "parka", "savepointedAt",
                               (json_int_t)env->clock->now_ms(env->clock), "comments", "", "partitionMetadata");
    json_t *partitions = json_object_get(record, "partitionMetadata");
    bool ok = record;
    for (const view_slice *slice = slices.at; ok && slice < slices.at + slices.count; slice++) {
        const char *path = slice->group->partition;
        if (!json_object_get(partitions, path)) json_put(partitions, path, json_pack("{ss}", "partitionPath", path));
        for (size_t i = 0; ok && i < slice->num_logs + 2; i++) {
            const view_file *others[] = {slice->base, slice->compacted_log},
                            *file = i < 2 ? others[i] : slice->logs[i - 2];
            ok = !file ||
                 json_add_to_list(json_object_get(partitions, path), "savepointDataFile", json_string(file->name));
        }
    }
    return json_if_whole(record, ok);
}

/* Hudi expects an inflight file beside the completed one. */
static parka_status add_inflight_file(const tbl_state *state, const char *time, arena *a, parka_error *err) {
    store *s = state->env->store;
    const char *key = instant_key(&state->config, time, NULL, ACTION_SAVEPOINT, TL_INFLIGHT, a);
    parka_status rc = key ? s->ops->create(s, key, (span){0}, err) : err_memory(err);
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

/* The completed file comes first, so that a crash cannot leave a savepoint pending. */
static parka_status write_savepoint(const locked_table *locked, const char *time, slice_list slices, arena *a,
                                    parka_error *err) {
    const tbl_env *env = locked->state->env;
    tl_time completed;
    TRY(locked_table_new_time(locked, &completed, err));
    const char *key = instant_key(&locked->state->config, time, completed.text, ACTION_SAVEPOINT, TL_COMPLETED, a);
    json_t *record = savepoint_record(env, slices);
    buf body = {.mem = env->mem};
    parka_status rc = key ? tl_model_print(MODEL_SAVEPOINT, record, &body, err) : err_memory(err);
    if (!rc) rc = env->store->ops->create(env->store, key, buf_span(&body), err);
    if (!rc) rc = add_inflight_file(locked->state, time, a, err);
    json_decref(record);
    buf_clear(&body);
    return rc;
}

/* Spark's cleaner keeps only the files that a savepoint names, and its time travel and restore go by requested
 * times. If commits overlapped, that snapshot differs from ours, so this adds its slices too, unless they were
 * cleaned. */
static parka_status add_requested_slices(const tbl_state *state, const tl_instant *commit, arena *a, slice_list *slices,
                                         parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    tl_as_of requested = {.time = commit->requested};
    bool clocks_agree = true;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++)
        clocks_agree &= !other->commit || tl_sees(requested, other) == tl_sees(as_of_commit(commit), other);
    if (clocks_agree) return PARKA_OK;

    slice_list more, both = {0};
    parka_status rc = find_readable_slices(state, requested, a, &more, err);
    if (rc) return rc == PARKA_HISTORY_CLEANED ? PARKA_OK : rc;
    TRY(ARENA_NEW(a, both.at, slices->count + more.count + 1, err));
    for (size_t i = 0; i < slices->count; i++) both.at[both.count++] = slices->at[i];
    for (size_t i = 0; i < more.count; i++) both.at[both.count++] = more.at[i];
    *slices = both;
    return PARKA_OK;
}

parka_status service_savepoint(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const tl_instant *commit;
    slice_list slices;
    TRY(locked_table_refresh(locked, true, err));
    TRY(as_of_find_commit(locked->state, run->options.timestamp, &commit, err));
    const tl_instant *existing = find_savepoint(&locked->state->timeline, commit->requested);
    if (existing && existing->completed)
        return run->options.dry_run ? PARKA_OK : add_inflight_file(locked->state, commit->requested, a, err);

    TRY(find_readable_slices(locked->state, as_of_commit(commit), a, &slices, err));
    service_step step = service_step_of("savepoint", NULL, slices);
    step.instant = commit->requested;
    TRY(service_report(run, &step, err));
    if (run->options.dry_run) return PARKA_OK;
    TRY(add_requested_slices(locked->state, commit, a, &slices, err));
    return write_savepoint(locked, commit->requested, slices, a, err);
}

static parka_status find_savepoint_to_drop(const tbl_state *state, const char *text, const tl_instant **out,
                                           parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    if (!text) return (*out = latest_savepoint(timeline)) ? PARKA_OK : refuse_no_savepoint(err);

    /* By its own name first, since another engine may have left a savepoint whose commit is gone. */
    tl_time requested;
    TRY(tl_time_parse(text, state->config.zone, false, &requested, err));
    if ((*out = find_savepoint(timeline, requested.text))) return PARKA_OK;

    const tl_instant *commit;
    TRY(as_of_find_commit(state, text, &commit, err));
    if ((*out = find_savepoint(timeline, commit->requested))) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the commit %s has no savepoint", commit->requested);
}

parka_status service_drop_savepoint(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const tl_instant *savepoint;
    store_listing names;
    TRY(locked_table_refresh(locked, true, err));
    const tbl_state *state = locked->state;
    TRY(find_savepoint_to_drop(state, run->options.timestamp, &savepoint, err));
    TRY(service_report(run, &(service_step){.service = "drop_savepoint", .instant = savepoint->requested}, err));
    TRY(run->env->store->ops->list(run->env->store, state->config.timeline_folder, false, a, &names, err));
    return run->options.dry_run ? PARKA_OK : instant_remove(state, &names, savepoint, err);
}

static parka_status refuse_if_alive(const tbl_env *env, const tl_instant *instant, parka_error *err) {
    heartbeat_state liveness = HEARTBEAT_NONE;
    if (!instant->completed) TRY(heartbeat_examine(env, instant->requested, &liveness, err));
    return liveness == HEARTBEAT_ALIVE ? err_set(err, PARKA_CONFLICT, "the %s %s is still running",
                                                 tl_instant_action_name(instant), instant->requested)
                                       : PARKA_OK;
}

/* A writer that takes no lock may have completed it while its files were listed. */
static parka_status check_still_pending(const tbl_state *state, const tl_instant *instant, arena *a, parka_error *err) {
    tl_timeline now;
    TRY(tl_list(state->env, &state->config, a, &now, err));
    const tl_instant *found = tl_find_write(&now, instant->requested);
    if (!found || !found->completed) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "the %s %s has just completed, and was left alone",
                   tl_instant_action_name(found), found->requested);
}

/* Reports the step, and unless this is a dry run takes it: a restore to `instant`, or else its rollback. */
static parka_status discard(service_run *run, locked_table *locked, const tl_instant *instant, bool restores,
                            text_list times, arena *a, parka_error *err) {
    file_listing files;
    tl_time own;
    TRY(rollback_find_files(locked->state, times, true, a, &files, err));
    if (!restores && !instant->completed) TRY(check_still_pending(locked->state, instant, a, err));
    if (!run->options.dry_run)
        TRY(restores ? rollback_restore(locked, instant, &own, err)
                     : rollback_instant(locked, instant, &files, &own, err));
    service_step step = {restores ? "restore" : "rollback", run->options.dry_run ? NULL : own.text,
                         tbl_files_groups(&files),          files.count,
                         tbl_files_bytes(&files),           .instants = times};
    return service_report(run, &step, err);
}

static parka_status keep_schema_history(const tbl_state *state, const tl_instant *target, arena *a, parka_error *err) {
    for (size_t i = state->timeline.count; i-- > 0;) {
        const tl_instant *instant = &state->timeline.at[i];
        if (instant->commit && instant->commit->schema_with_ids && !rollback_discards(&state->config, target, instant))
            return history_files_revive(state, instant, a, err);
    }
    return PARKA_OK;
}

static parka_status find_restore_target(const tbl_state *state, const char *text, const tl_instant **out,
                                        parka_error *err) {
    if (text) return as_of_find_commit(state, text, out, err);

    const tl_instant *savepoint = latest_savepoint(&state->timeline);
    if (!savepoint) return refuse_no_savepoint(err);
    *out = tl_find_write(&state->timeline, savepoint->requested);
    if (*out && (*out)->commit) return PARKA_OK;
    return err_set(err, PARKA_HISTORY_CLEANED, "the commit of the savepoint %s is gone", savepoint->requested);
}

static parka_status check_spares_savepoints(const tl_timeline *timeline, const tl_instant *target, parka_error *err) {
    const tl_instant *savepoint = latest_savepoint(timeline);
    if (!savepoint || strcmp(saved_until(timeline, savepoint), target->completed) <= 0) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "the later commit %s has a savepoint, and the restore would discard it; drop that savepoint first",
                   savepoint->requested);
}

parka_status service_restore(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const tl_instant *target;
    text_list times = {0};
    slice_list slices;

    TRY(locked_table_refresh(locked, true, err));
    const tbl_state *state = locked->state;
    const tl_timeline *timeline = &state->timeline;
    TRY(find_restore_target(state, run->options.timestamp, &target, err));

    TRY(ARENA_NEW(a, times.at, timeline->count, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        TRY(refuse_if_alive(run->env, instant, err));
        if (!rollback_discards(&state->config, target, instant)) continue;
        if (!(times.at[times.count++] = arena_strdup(a, instant->requested))) return err_memory(err);
    }
    if (!times.count) return PARKA_OK;

    TRY(check_spares_savepoints(timeline, target, err));
    TRY(find_readable_slices(state, as_of_commit(target), a, &slices, err));
    TRY(settings_check_return(state, slices, times, err));
    TRY(constraint_scan_past(locked->state, as_of_commit(target), err));

    bool has_changed;
    TRY(stranded_indexes_drop(run, state, as_of_commit(target), a, &has_changed, err));
    if (has_changed) return service_restore(run, locked, a, err);

    if (!run->options.dry_run) TRY(keep_schema_history(state, target, a, err));
    return discard(run, locked, target, true, times, a, err);
}

/* Whether `other` may depend on the commit: it is the commit's savepoint, or a write that completed or began after
 * the commit completed. */
static bool depends_on(const tl_instant *other, const tl_instant *commit) {
    if (other->action == ACTION_SAVEPOINT) return !strcmp(other->requested, commit->requested);
    return tl_action_writes(other->action) &&
           strcmp(text_or(other->completed, other->requested), commit->completed) > 0;
}

static parka_status check_commit_can_go(const tbl_state *state, const tl_instant *commit, arena *a, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (tl_action_writes(other->action)) TRY(refuse_if_alive(state->env, other, err));
        if (!depends_on(other, commit)) continue;
        return err_set(err, PARKA_BAD_INPUT, "the %s %s rests on the commit %s; use restore to go back further",
                       tl_instant_action_name(other), other->requested, commit->requested);
    }

    /* Readers take the schema and the checkpoints from the active timeline, and only a restore revives a commit. */
    tl_as_of before = {.time = commit->completed, .by_completion = true, .exclusive = true};
    const tl_instant *needed[] = {tl_latest_write(timeline, before), schema_source(timeline, before), commit};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (!needed[i] || needed[i]->file_name) continue;
        return err_set(err, PARKA_BAD_INPUT, "the commits before %s are archived; use restore", commit->requested);
    }

    slice_list slices;
    const char *time = commit->requested;
    TRY(find_readable_slices(state, before, a, &slices, err));
    TRY(settings_check_return(state, slices, (text_list){1, &time}, err));

    const tl_instant *previous = tl_latest_write(timeline, before);
    return previous ? constraint_scan_past((tbl_state *)state, as_of_commit(previous), err) : PARKA_OK;
}

/* A compaction's plan goes too, since the user asked for the instant to be gone. */
static parka_status roll_back(service_run *run, locked_table *locked, const tl_instant *instant, arena *a,
                              parka_error *err) {
    const char *time = arena_strdup(a, instant->requested);
    tl_instant with_plan = *instant;
    if (instant->action == ACTION_COMPACTION) with_plan.action = ACTION_COMMIT;
    if (instant->action == ACTION_COMPACTION && tbl_logs_name_slices(&locked->state->config))
        TRY(v6_logs_check_plan_unused(locked->state, instant, err));
    return time ? discard(run, locked, &with_plan, false, (text_list){1, &time}, a, err) : err_memory(err);
}

static parka_status roll_back_named(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    tl_time time;
    TRY(locked_table_refresh(locked, true, err));
    TRY(tl_time_parse(run->options.timestamp, locked->state->config.zone, false, &time, err));
    const tl_instant *instant = tl_find_write(&locked->state->timeline, time.text);
    if (!instant) return err_set(err, PARKA_BAD_INPUT, "the table has no write at the instant %s", time.text);
    if (instant->being_undone)
        return err_set(err, PARKA_CONFLICT,
                       "a pending rollback or restore already names %s; a rollback of no instant finishes it",
                       time.text);
    TRY(instant->completed ? check_commit_can_go(locked->state, instant, a, err)
                           : refuse_if_alive(run->env, instant, err));

    bool has_changed = false;
    tl_as_of before = {.time = instant->completed, .by_completion = true, .exclusive = true};
    if (instant->completed) TRY(stranded_indexes_drop(run, locked->state, before, a, &has_changed, err));
    return has_changed ? roll_back_named(run, locked, a, err) : roll_back(run, locked, instant, a, err);
}

/* The newest pending instant before `before` that is not alive: with `undoing` a rollback or restore, else a write. */
static parka_status find_idle(const tbl_state *state, bool undoing, tl_time *before, const tl_instant **out,
                              parka_error *err) {
    *out = NULL;
    for (size_t i = state->timeline.count; !*out && i > 0; i--) {
        const tl_instant *instant = &state->timeline.at[i - 1];
        heartbeat_state liveness;
        bool wanted = undoing ? tl_action_undoes(instant->action)
                              : tl_action_writes(instant->action) && instant->action != ACTION_COMPACTION;
        if (!wanted || instant->completed || instant->being_undone || strcmp(instant->requested, before->text) >= 0)
            continue;
        TRY(heartbeat_examine(state->env, instant->requested, &liveness, err));
        if (liveness != HEARTBEAT_ALIVE) *out = instant;
    }
    if (*out) *stpncpy(before->text, (*out)->requested, sizeof before->text - 1) = 0;
    return PARKA_OK;
}

static parka_status finish_undoing(service_run *run, locked_table *locked, const tl_instant *pending,
                                   parka_error *err) {
    TRY(service_report(run, &(service_step){.service = tl_instant_action_name(pending), .instant = pending->requested},
                       err));
    return run->options.dry_run ? PARKA_OK : rollback_resume(locked, pending, err);
}

static parka_status finish_idle_undoing(service_run *run, locked_table *locked, parka_error *err) {
    for (tl_time before = {"9"};;) {
        const tl_instant *instant;
        TRY(find_idle(locked->state, true, &before, &instant, err));
        if (!instant) return PARKA_OK;
        TRY(finish_undoing(run, locked, instant, err));
    }
}

parka_status service_rollback(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    if (run->options.timestamp) return roll_back_named(run, locked, a, err);
    TRY(finish_idle_undoing(run, locked, err));

    for (tl_time before = {"9"};;) {
        const tl_instant *instant;
        TRY(find_idle(locked->state, false, &before, &instant, err));
        if (!instant) break;
        TRY(roll_back(run, locked, instant, a, err));
    }
    return run->options.dry_run ? PARKA_OK : recover_dead(locked, false, NULL, err);
}

parka_status service_rollback_pending(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const tl_timeline *timeline = &locked->state->timeline;
    tl_time time;
    TRY(tl_time_parse(run->options.timestamp, locked->state->config.zone, false, &time, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->completed || strcmp(instant->requested, time.text) != 0) continue;
        if (instant->being_undone || tl_action_undoes(instant->action)) return finish_idle_undoing(run, locked, err);
        if (!tl_action_writes(instant->action)) continue;

        TRY(refuse_if_alive(run->env, instant, err));
        return roll_back(run, locked, instant, a, err);
    }
    return PARKA_OK;
}

parka_status rewind_dead(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    recovered_instants undone = {.mem = a->mem};
    parka_status rc = recover_dead(locked, run->options.dry_run, &undone, err);
    for (size_t i = 0; !rc && i < undone.count; i++) {
        const char *time = undone.at[i].text;
        rc = service_report(run, &(service_step){.service = "rollback", .instants = {1, &time}}, err);
    }
    VEC_CLEAR(&undone);
    return rc;
}
