#include "commit/recover.h"

#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "commit/rollback.h"
#include "table/timeline/layout.h"

/* What recovery does about one heartbeat. The remedies are applied in this order. */
typedef enum {
    REMEDY_NONE,
    REMEDY_FINISH,    /* A rollback or restore died, and readers already go by its plan. */
    REMEDY_ROLL_BACK, /* A write died. */
    REMEDY_TIDY,      /* Nothing is pending, so only the heartbeat and the markers are left. */
} remedy;

static const tl_instant *find_pending(const tl_timeline *timeline, const char *time) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && !strcmp(instant->requested, time) && instant->action != ACTION_SAVEPOINT)
            return instant;
    }
    return NULL;
}

/* `time` is the name of a heartbeat's file. Of another engine's instants only commits are rolled back, since that
 * engine may mean to run its plans of clustering and log compaction again. */
static parka_status choose_remedy(const tbl_state *state, const char *time, remedy *out, heartbeat_state *liveness,
                                  parka_error *err) {
    const tl_instant *pending = find_pending(&state->timeline, time);
    *out = REMEDY_NONE;
    if (!*time || time[text_digits(time)] || strlen(time) >= PARKA_INSTANT_SIZE) return PARKA_OK;
    TRY(heartbeat_examine(state->env, time, liveness, err));
    if (!heartbeat_has_stopped(*liveness)) return PARKA_OK;
    if (!pending) *out = REMEDY_TIDY;
    else if (tl_action_undoes(pending->action)) *out = REMEDY_FINISH;
    else if (pending->being_undone || !tl_action_writes(pending->action) || pending->action == ACTION_COMPACTION)
        *out = REMEDY_NONE;
    else if (*liveness == HEARTBEAT_DEAD || tl_action_is_commit(pending->action)) *out = REMEDY_ROLL_BACK;
    return PARKA_OK;
}

static parka_status apply_remedy(locked_table *locked, const char *time, remedy chosen, heartbeat_state liveness,
                                 arena *a, parka_error *err) {
    const tbl_env *env = locked->state->env;
    const tl_instant *pending = find_pending(&locked->state->timeline, time);
    file_listing files;
    if (chosen == REMEDY_FINISH) return rollback_resume(locked, pending, err);
    if (chosen == REMEDY_TIDY) {
        if (strlen(time) == LAYOUT_HEARTBEAT_DIGITS) TRY(tl_layout_tidy(env, &locked->state->config, err));
        TRY(markers_remove(env, time, err));
        return heartbeat_remove(env, time, err);
    }
    TRY(rollback_find_files(locked->state, (text_list){1, &time}, liveness != HEARTBEAT_DEAD, a, &files, err));
    return rollback_instant(locked, pending, &files, NULL, err);
}

static parka_status recover_each(locked_table *locked, bool dry_run, recovered_instants *undone, arena *a,
                                 parka_error *err) {
    store *s = locked->state->env->store;
    store_listing names;
    TRY(s->ops->list(s, HEARTBEAT_FOLDER, false, a, &names, err));

    for (remedy step = REMEDY_FINISH; step <= REMEDY_TIDY; step++) {
        for (size_t i = names.count; i > 0; i--) {
            remedy chosen;
            heartbeat_state liveness = HEARTBEAT_NONE;
            tl_time time;
            TRY(choose_remedy(locked->state, names.at[i - 1].name, &chosen, &liveness, err));
            if (chosen != step) continue;
            (void)snprintf(time.text, sizeof time.text, "%s", names.at[i - 1].name);
            if (!dry_run) TRY(apply_remedy(locked, time.text, chosen, liveness, a, err));
            if (undone && chosen != REMEDY_TIDY) VEC_PUSH(undone, time);
        }
    }
    return undone ? VEC_STATUS(undone, err) : PARKA_OK;
}

/* Markers are not removed durably, so a power cut can bring them back without their heartbeat. The timeline is listed
 * after them, since another engine may have begun an instant without the lock. */
static parka_status remove_stray_markers(const tbl_state *state, arena *a, parka_error *err) {
    store_listing names;
    tl_timeline timeline;
    TRY(state->env->store->ops->list(state->env->store, MARKERS_FOLDER, false, a, &names, err));
    if (!names.count) return PARKA_OK;

    TRY(tl_list(state->env, &state->config, a, &timeline, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *time = names.at[i].name;
        heartbeat_state liveness;
        if (time[text_digits(time)] || find_pending(&timeline, time)) continue;
        TRY(heartbeat_examine(state->env, time, &liveness, err)); /* A driver keeps its tasks' rows in such a folder. */
        if (liveness != HEARTBEAT_ALIVE) TRY(markers_remove(state->env, time, err));
    }
    return PARKA_OK;
}

parka_status recover_dead(locked_table *locked, bool dry_run, recovered_instants *undone, parka_error *err) {
    arena a = {.mem = locked->state->env->mem};
    parka_status rc = recover_each(locked, dry_run, undone, &a, err);
    if (!rc && !dry_run) rc = remove_stray_markers(locked->state, &a, err);
    arena_clear(&a);
    return rc;
}

parka_status recover_if_listed(parka_table *table, const tbl_settings *settings, const tbl_state *state,
                               store_lease *held_lock, const store_listing *heartbeats, bool *out_recovered,
                               parka_error *err) {
    locked_table locked = {0};
    remedy chosen = REMEDY_NONE;
    heartbeat_state liveness;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && chosen == REMEDY_NONE && i < heartbeats->count; i++)
        rc = choose_remedy(state, heartbeats->at[i].name, &chosen, &liveness, err);
    *out_recovered = chosen != REMEDY_NONE;
    if (!rc && *out_recovered) rc = locked_table_enter(table, settings, held_lock, &locked, err);
    if (!rc && *out_recovered) rc = recover_dead(&locked, false, NULL, err);
    locked_table_leave(&locked);
    return rc;
}

parka_status recover_if_needed(parka_table *table, const tbl_settings *settings, const tbl_state *state,
                               store_lease *held_lock, bool *out_recovered, parka_error *err) {
    store *s = table->env.store;
    arena a = {.mem = table->env.mem};
    store_listing names;
    *out_recovered = false;
    parka_status rc = s->ops->list(s, HEARTBEAT_FOLDER, false, &a, &names, err);
    if (!rc) rc = recover_if_listed(table, settings, state, held_lock, &names, out_recovered, err);
    arena_clear(&a);
    return rc;
}

parka_status recover_had_completed(const tbl_state *state, const tl_instant *pending, arena *a, bool *out,
                                   parka_error *err) {
    const char *time = pending->requested, *folder = store_join(a, MARKERS_FOLDER, time);
    store *s = state->env->store;
    heartbeat_state liveness;
    store_listing markers;
    file_listing files;
    *out = false;
    if (pending->state != TL_INFLIGHT || pending->being_undone || !tl_changes_rows(pending)) return PARKA_OK;

    TRY(heartbeat_examine(state->env, time, &liveness, err));
    TRY(folder ? s->ops->list(s, folder, false, a, &markers, err) : err_memory(err));
    if (liveness != HEARTBEAT_NONE || markers.count) return PARKA_OK;
    TRY(rollback_find_files(state, (text_list){1, &time}, true, a, &files, err));
    *out = files.count;
    return PARKA_OK;
}
