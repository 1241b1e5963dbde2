/* Repairs a timeline that has instants from a clock that was ahead, and keeps their rows.
 *
 *   1. Finish or roll back the pending instants from the future.
 *   2. Reload the partitions that the future commits touched, in a commit with today's time. It replaces every file
 *      group that they wrote or replaced, so from then on no row depends on them.
 *   3. Restore to that commit, which discards them.
 *   4. Delete the remaining instants from the future, such as cleans.
 *
 * The table has the same rows after each step, so a repair that was cut short is simply run again. */
#include "table/timeline/time/future.h"
#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "commit/rollback.h"
#include "metadata/layout.h"
#include "service/repair/repair.h"
#include "table/timeline/instant_files.h"

static bool is_future_commit(const tl_time *horizon, const tl_instant *instant) {
    return instant->commit && future_has(horizon, instant);
}

parka_status repair_latest_in_metadata(const tbl_state *state, arena *a, const char **out, parka_error *err) {
    tl_timeline timeline;
    *out = "";
    if (!mdt_listed(&state->config)) return PARKA_OK;

    tbl_config config = mdt_config(&state->config);
    TRY(tl_list(state->env, &config, a, &timeline, err));
    for (const tl_instant *instant = timeline.at; instant < timeline.at + timeline.count; instant++) {
        const char *time = text_or(instant->completed, instant->requested);
        if (strcmp(time, *out) > 0) *out = time;
    }
    return PARKA_OK;
}

/* ---- Step 1 ---- */

/* A rollback or restore comes first, since it may name the others. */
static const tl_instant *find_pending(const tbl_state *state, const tl_time *horizon) {
    const tl_instant *write = NULL;
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (instant->completed || instant->being_undone || !future_has(horizon, instant)) continue;
        if (tl_action_undoes(instant->action)) return instant;
        if (tl_action_writes(instant->action)) write = instant;
    }
    return write;
}

/* A heartbeat that is dated in the future never grows old. If its writer is alive after all, it will find itself
 * rolled back. */
static parka_status remove_future_heartbeats(const tbl_env *env, const tl_time *horizon, arena *a, parka_error *err) {
    store_listing names;
    TRY(env->store->ops->list(env->store, HEARTBEAT_FOLDER, false, a, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.at[i].name;
        if (text_digits(name) && strcmp(name, horizon->text) > 0) TRY(heartbeat_remove(env, name, err));
    }
    return PARKA_OK;
}

static parka_status settle_pending(locked_table *locked, const tl_time *horizon, arena *a, parka_error *err) {
    TRY(remove_future_heartbeats(locked->state->env, horizon, a, err));
    for (const tl_instant *pending; (pending = find_pending(locked->state, horizon));) {
        const char *time = pending->requested;
        if (!tl_action_writes(pending->action)) {
            TRY(rollback_resume(locked, pending, err));
            continue;
        }

        file_listing files;
        tl_instant with_plan = *pending;
        if (pending->action == ACTION_COMPACTION) with_plan.action = ACTION_COMMIT; /* So that its plan goes too. */
        TRY(rollback_find_files(locked->state, (text_list){1, &time}, true, a, &files, err));
        TRY(rollback_instant(locked, &with_plan, &files, NULL, err));
    }
    return recover_dead(locked, false, NULL, err);
}

static parka_status check_no_savepoint(const tbl_state *state, const tl_time *horizon, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_instant *saved =
            instant->action == ACTION_SAVEPOINT ? tl_find_write(timeline, instant->requested) : NULL;
        if (!saved || !is_future_commit(horizon, saved)) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "the commit %s has a savepoint, and the repair would discard it; drop that savepoint first",
                       instant->requested);
    }
    return PARKA_OK;
}

/* ---- Steps 2 and 3 ---- */

static parka_status choose_touched(repair_scope *scope, arena *a, parka_error *err) {
    (void)a, (void)err;
    const tl_timeline *timeline = &scope->view->state->timeline;
    tl_time horizon = future_horizon(scope->view->state);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!is_future_commit(&horizon, instant)) continue;
        const tl_commit *commit = instant->commit;
        for (size_t i = 0; i < commit->num_stats; i++) VEC_PUSH(&scope->partitions, commit->stats[i].partition);
        for (size_t i = 0; i < commit->replaced.count; i++)
            VEC_PUSH(&scope->partitions, commit->replaced.at[i].partition);

        /* A commit with no file may still have stored a checkpoint, columns or tombstones, which need a new commit. */
        const tl_file_group_id nowhere = {"", ""};
        if (!commit->num_stats && !commit->replaced.count) VEC_PUSH(&scope->partitions, nowhere.partition);
    }
    return PARKA_OK;
}

/* `read` is the state whose rows were reloaded. A commit that it lacks must not be discarded. */
static parka_status discard_future(service_run *run, locked_table *locked, const tbl_state *read, const char *reloaded,
                                   arena *a, parka_error *err) {
    TRY(locked_table_refresh(locked, true, err));
    const tl_timeline *timeline = &locked->state->timeline;
    const tl_instant *target = tl_find_write(timeline, reloaded);
    if (!target || !target->commit) return err_set(err, PARKA_CONFLICT, "the commit %s was undone meanwhile", reloaded);

    text_list times = {0};
    TRY(ARENA_NEW(a, times.at, timeline->count, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!rollback_discards(&locked->state->config, target, instant)) continue;
        const tl_instant *known = tl_find_write(&read->timeline, instant->requested);
        if (!known || !known->commit) {
            return err_set(err, PARKA_CONFLICT,
                           "the %s %s came while the table was repaired; stop the writer whose clock is ahead, and "
                           "repair it again",
                           tl_instant_action_name(instant), instant->requested);
        }
        times.at[times.count++] = known->requested;
    }

    tl_time own;
    TRY(rollback_restore(locked, target, &own, err));
    return service_report(run, &(service_step){.service = "restore", .instant = own.text, .instants = times}, err);
}

/* ---- Step 4 ---- */

/* The savepoint of an ordinary commit stays, under a new completion time. */
static parka_status redate_savepoint(const locked_table *locked, const tl_instant *savepoint, arena *a,
                                     parka_error *err) {
    const tbl_config *config = &locked->state->config;
    store *s = locked->state->env->store;
    tl_time now;

    TRY(locked_table_new_time(locked, &now, err));
    const char *old_key = store_join(a, config->timeline_folder, savepoint->file_name);
    const char *new_key = instant_key(config, savepoint->requested, now.text, ACTION_SAVEPOINT, TL_COMPLETED, a);
    if (!old_key || !new_key) return err_memory(err);

    buf body = {.mem = a->mem};
    parka_status rc = store_read(s, old_key, &body, err);
    if (!rc) rc = s->ops->create(s, new_key, buf_span(&body), err);
    if (!rc) rc = s->ops->remove(s, old_key, true, err);
    buf_clear(&body);
    return rc;
}

static parka_status forget_services(service_run *run, locked_table *locked, const tl_time *horizon, arena *a,
                                    parka_error *err) {
    const tbl_state *state = locked->state;
    store *s = state->env->store;
    store_listing names = {0};
    text_list times = {0};

    TRY(ARENA_NEW(a, times.at, state->timeline.count + 1, err));
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (!instant->file_name || instant->commit || !future_has(horizon, instant)) continue;
        times.at[times.count++] = instant->requested;
        if (run->options.dry_run) continue;

        if (instant->action == ACTION_SAVEPOINT && instant->completed) {
            TRY(redate_savepoint(locked, instant, a, err));
            continue;
        }
        if (!names.count) TRY(s->ops->list(s, state->config.timeline_folder, false, a, &names, err));
        TRY(instant_remove(state, &names, instant, err));
    }

    if (!times.count) return PARKA_OK;
    if (!run->options.dry_run) TRY(remove_future_heartbeats(state->env, horizon, a, err));
    TRY(service_report(run, &(service_step){.service = "forget", .instants = times}, err));
    return locked_table_refresh(locked, false, err);
}

parka_status repair_forget_future(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    const tl_timeline *timeline = &locked->state->timeline;
    tl_time horizon = future_horizon(locked->state);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool changes_files =
            tl_action_writes(instant->action) || (!instant->completed && instant->action != ACTION_CLEAN);
        if (changes_files && future_has(&horizon, instant)) return PARKA_OK;
    }
    TRY(forget_services(run, locked, &horizon, a, err));

    const char *latest;
    mdt_indexes dropped = 0;
    TRY(repair_latest_in_metadata(locked->state, a, &latest, err));
    if (strcmp(latest, horizon.text) <= 0 || run->options.dry_run) return PARKA_OK;
    TRY(repair_drop_indexes(locked, a, &dropped, err));
    return repair_build_indexes(locked, dropped, err);
}

static bool has_future_commit(const tl_timeline *timeline, const tl_time *horizon) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (is_future_commit(horizon, &timeline->at[i])) return true;
    }
    return false;
}

parka_status repair_future(service_run *run, parka_error *err) {
    arena a = {.mem = run->env->mem};
    bool dry_run = run->options.dry_run;
    locked_table locked;
    tbl_state *read = NULL;
    mdt_indexes dropped = 0;
    parka_commit reloaded;
    parka_status rc;

    TRY_DONE(locked_table_enter(run->table, &run->settings, NULL, &locked, err));
    tl_time horizon = future_horizon(locked.state);
    TRY_DONE(check_no_savepoint(locked.state, &horizon, err));
    if (!dry_run) TRY_DONE(settle_pending(&locked, &horizon, &a, err));

    if (has_future_commit(&locked.state->timeline, &horizon)) {
        if (!dry_run) TRY_DONE(repair_drop_indexes(&locked, &a, &dropped, err));
        locked_table_leave(&locked);

        TRY_DONE(tbl_state_load(run->table, true, &read, err));
        TRY_DONE(repair_reload(run, read, choose_touched, &a, &reloaded, err));

        TRY_DONE(locked_table_enter(run->table, &run->settings, NULL, &locked, err));
        if (*reloaded.requested_time) TRY_DONE(discard_future(run, &locked, read, reloaded.requested_time, &a, err));
    }

    TRY_DONE(repair_forget_future(run, &locked, &a, err));
    rc = repair_build_indexes(&locked, dropped, err);

done:
    locked_table_leave(&locked);
    tbl_state_release(read);
    arena_clear(&a);
    return rc;
}
