/* The doctor's findings about instants: those that are stuck, and those that hold back archival. */
#include <inttypes.h>

#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "health/doctor.h"
#include "service/retain/archive.h"
#include "service/retain/retire.h"
#include "table/timeline/time/future.h"

/* A plan is meant to wait for someone to run it, but not for this long. */
#define PLAN_MAX_WAIT_MS (INT64_C(24) * 3600000)
/* Where cleaning is automatic, replaced files delay archival by design, so the timeline may grow to this many times
 * its limit. */
#define LIMITS_TOLERATED 10

/* The command that gets a pending instant or a savepoint out of the way, or "". The user may run it much later, so
 * it must do nothing to an instant that has completed by then. */
static const char *remedy_for(checkup *c, const tl_instant *instant) {
    bool is_undoing = instant->being_undone || tl_action_undoes(instant->action);
    if (instant->action == ACTION_COMPACTION && !is_undoing)
        return arena_printf(&c->a, "parka compact %s", c->location);
    if (instant->action == ACTION_CLEAN) return arena_printf(&c->a, "parka maintain %s", c->location);
    if (instant->action == ACTION_SAVEPOINT && !is_undoing)
        return arena_printf(&c->a, "parka savepoint %s %s --drop", c->location, instant->requested);
    return is_undoing || tl_action_writes(instant->action)
               ? arena_printf(&c->a, "parka rollback %s %s --pending", c->location, instant->requested)
               : "";
}

static bool is_fresh_plan(const tbl_state *state, const tl_instant *instant) {
    util_clock *clock = state->env->clock;
    bool is_plan = instant->state == TL_REQUESTED &&
                   (instant->action == ACTION_COMPACTION || instant->action == ACTION_LOG_COMPACTION ||
                    instant->action == ACTION_CLUSTERING);
    return is_plan && strcmp(instant->requested,
                             tl_time_of_epoch(clock->now_ms(clock) - PLAN_MAX_WAIT_MS, state->config.zone).text) > 0;
}

/* A writer that has just finished has no heartbeat either. */
static parka_status is_still_pending(checkup *c, const tl_instant *instant, bool *out, parka_error *err) {
    tl_timeline now;
    TRY(tl_list(c->state->env, &c->state->config, &c->a, &now, err));
    *out = false;
    for (const tl_instant *other = now.at; other < now.at + now.count; other++)
        *out |= !other->completed && !strcmp(other->requested, instant->requested);
    return PARKA_OK;
}

static parka_status check_pending(checkup *c, const tl_instant *instant, parka_error *err) {
    static const char *const reasons[] = {
        [HEARTBEAT_NONE] = "it has no heartbeat; make sure that no other engine is at work on it",
        [HEARTBEAT_EXPIRED] = "its heartbeat has stopped",
        [HEARTBEAT_DEAD] = "its process has died",
    };
    finding f = {.kind = "stuck_instant"};
    heartbeat_state liveness;
    bool stuck;
    TRY(heartbeat_examine(c->state->env, instant->requested, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE || (liveness == HEARTBEAT_NONE && is_fresh_plan(c->state, instant)))
        return PARKA_OK;
    TRY(is_still_pending(c, instant, &stuck, err));
    if (!stuck) return PARKA_OK;

    bool had_completed;
    TRY(recover_had_completed(c->state, instant, &c->a, &had_completed, err));
    const char *reason = had_completed ? "it " RECOVER_LOST_COMMIT : reasons[liveness];
    TRY(finding_note(&c->a, &f, instant->requested, 0, err));
    return doctor_prescribe(c, f,
                            arena_printf(&c->a, "the %s %s is pending, and %s", tl_instant_action_name(instant),
                                         instant->requested, reason),
                            remedy_for(c, instant), err);
}

/* How many commits a clean should retain to unblock archival: as many as archival keeps, or fewer if those would
 * keep the files that `replacing` replaced. */
static uint64_t commits_to_retain(const checkup *c, const tl_instant *replacing) {
    const tl_timeline *timeline = &c->state->timeline;
    uint64_t later = 0;
    for (const tl_instant *instant = replacing; instant < timeline->at + timeline->count; instant++)
        later += instant->commit && !instant->commit->moves_rows_only &&
                 strcmp(instant->requested, replacing->completed) > 0;
    return MAX(1, MIN(later, c->settings.keep_min_commits));
}

static parka_status report_blocker(checkup *c, const tl_instant *blocker, uint64_t num_blocked, parka_error *err) {
    finding f = {.kind = "archival_blocked"};
    const char *why =
        blocker->commit ? ", until the files that it replaced are cleaned, which gives up the history before it" : "";
    const char *first = blocker->commit ? arena_printf(&c->a, "parka clean %s --retain-commits %" PRIu64, c->location,
                                                       commits_to_retain(c, blocker))
                                        : remedy_for(c, blocker);
    const char *message = arena_printf(&c->a, "the %s%s %s holds %s in the active timeline%s",
                                       blocker->completed ? "" : "pending ", tl_instant_action_name(blocker),
                                       blocker->requested, figure_of_count(num_blocked, "commit").text, why);

    TRY(finding_note(&c->a, &f, blocker->requested, 0, err));
    return doctor_prescribe(c, f, message,
                            first && *first ? arena_printf(&c->a, "%s && parka archive %s", first, c->location) : first,
                            err);
}

static parka_status check_archival(checkup *c, parka_error *err) {
    const tl_timeline *timeline = &c->state->timeline;
    heartbeat_state liveness = HEARTBEAT_NONE;
    uint64_t num_blocked = 0, limit = c->settings.keep_max_commits;
    archival plan;
    TRY(archive_plan(c->state, &c->settings, true, false, &c->a, &plan, err));
    /* A commit that retired file groups waits only a short while, unless nothing cleans the table. */
    bool retires = plan.blocker && plan.blocker->commit && plan.blocker->commit->retired.count;
    if (!plan.blocker || (retires && !retire_is_ripe(c->state, &c->settings, plan.blocker))) return PARKA_OK;
    for (const tl_instant *instant = plan.oldest_kept ? plan.oldest_kept : timeline->at;
         instant < timeline->at + timeline->count; instant++)
        num_blocked += instant->commit && instant->file_name;
    if (plan.blocker->commit && c->settings.retention.automatic) limit *= LIMITS_TOLERATED;
    if (!plan.blocker->completed) TRY(heartbeat_examine(c->state->env, plan.blocker->requested, &liveness, err));
    return num_blocked > limit && liveness != HEARTBEAT_ALIVE ? report_blocker(c, plan.blocker, num_blocked, err)
                                                              : PARKA_OK;
}

parka_status doctor_check_timeline(checkup *c, parka_error *err) {
    const tl_timeline *timeline = &c->state->timeline;
    tl_time horizon = future_horizon(c->state); /* Later instants have a finding of their own. */
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && !instant->being_undone && !future_has(&horizon, instant))
            TRY(check_pending(c, instant, err));
    }
    return check_archival(c, err);
}
