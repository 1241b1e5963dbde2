#include "service/retain/expire.h"

#include "service/retain/retention.h"
#include "table/files/tombstone_list.h"

#define HOUR_MS INT64_C(3600000)
#define HOURS_UNDER_VERSIONS 168 /* A policy of versions gives the table no one time at which its history starts. */
#define RETENTION_PARTS 100      /* After a write, expiry moves in steps of this part of the time that is retained. */

static tbl_retention retention_of(const service_run *run) {
    tbl_retention retention = run->settings.retention;
    return retention.policy == KEEP_VERSIONS ? (tbl_retention){.policy = KEEP_HOURS, .amount = HOURS_UNDER_VERSIONS}
                                             : retention;
}

/* Lowers an expiry to spare the tombstones of commits that began before the horizon and completed after it. A
 * tombstone bears its commit's requested time, but history is retained by completion time. */
static uint64_t spare_slow_commits(const tl_timeline *timeline, const char *horizon) {
    uint64_t time = tombstone_time(horizon);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && instant->commit->tombstones && strcmp(instant->completed, horizon) >= 0)
            time = MIN(time, tombstone_time(instant->requested));
    }
    return time;
}

/* Finds the time before which tombstones expire. Only the table's own policy counts: a clean that was asked to
 * retain less should free space, not change what later writes do. Nothing expires while there is a savepoint, since
 * a restore to it needs the tombstones of its time. */
static parka_status find_expiry(const service_run *run, const tbl_state *state, arena *a, uint64_t *out,
                                parka_error *err) {
    tbl_retention retention = retention_of(run);
    tl_time horizon;
    *out = 0;
    for (size_t i = 0; i < state->timeline.count; i++) {
        if (state->timeline.at[i].action == ACTION_SAVEPOINT) return PARKA_OK;
    }

    TRY(retention_horizon(state, &retention, &horizon, err));
    if (!*horizon.text) return PARKA_OK;
    TRY(retention_heed_holds(state, a, &horizon, err));
    *out = spare_slow_commits(&state->timeline, horizon.text);
    return PARKA_OK;
}

/* Whether an expiry at `time` is so recent that a write need not move it. */
static bool is_recent(const service_run *run, const tbl_state *state, uint64_t time) {
    tbl_retention retention = retention_of(run);
    if (!run->after_write || retention.policy != KEEP_HOURS) return false;
    int64_t retained_ms = (int64_t)retention.amount * HOUR_MS, now_ms = run->env->clock->now_ms(run->env->clock);
    tl_time due = tl_time_of_epoch(now_ms - retained_ms - retained_ms / RETENTION_PARTS, state->config.zone);
    return time > tombstone_time(due.text);
}

/* No restore that the policy allows needs a file whose entries have all expired. */
static parka_status remove_expired(const tbl_env *env, const tombstone_list *live, uint64_t expiry, arena *a,
                                   parka_error *err) {
    store_listing names;
    TRY(env->store->ops->list(env->store, TOMBSTONE_FOLDER, false, a, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const store_entry *file = &names.at[i];
        if (!tombstone_is_run_name(file->name) || tombstone_time(file->name) >= expiry) continue;
        if (tombstone_list_find(live, file->name)) continue;
        TRY(env->store->ops->remove(env->store, tombstone_path_of(file->name).text, false, err));
    }
    return PARKA_OK;
}

static parka_status expire(const service_run *run, const tbl_state *state, bool locked, arena *a, bool *out_has_work,
                           parka_error *err) {
    tombstone_list list;
    tombstone_marks marks;
    uint64_t expiry;

    TRY(tombstone_list_load(run->table, state, a, &list, err));
    if (!list.serial) return PARKA_OK;
    TRY(tombstone_marks_load(run->env, &marks, err));
    if (is_recent(run, state, marks.expiry)) return PARKA_OK;

    TRY(find_expiry(run, state, a, &expiry, err));
    /* A clean that the user asked for also takes what an earlier one left when it was cut short. */
    *out_has_work = expiry > marks.expiry || (marks.expiry && !run->after_write);
    if (!*out_has_work || !locked) return PARKA_OK;

    if (expiry > marks.expiry) {
        marks.expiry = expiry;
        TRY(tombstone_marks_store(run->env, &marks, err));
    }
    tombstone_list_expire(&list, marks.expiry);
    return remove_expired(run->env, &list, marks.expiry, a, err);
}

parka_status expire_tombstones(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                               parka_error *err) {
    arena a = {.mem = run->env->mem};
    *out_has_work = false;
    parka_status rc = run->options.orphans ? PARKA_OK : expire(run, state, locked != NULL, &a, out_has_work, err);
    arena_clear(&a);
    return rc;
}
