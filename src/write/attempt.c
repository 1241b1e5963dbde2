/* An attempt goes through these steps. It needs the table's lock only to request its instant and to commit.
 *
 *   begin    wait for other writers' turns, clear up after dead writers, and take a state of the table
 *   tag      make the plan from that state (write/tag/all.h)
 *   apply    request an instant, and write the plan's files under it
 *   commit   check that no commit which the state lacks conflicts with the plan, and publish
 *
 * An attempt that fails leaves an outcome, by which commit/retry.h decides whether there is another. The next attempt
 * starts from the same staged rows, with a new state, a new plan and a new instant. Only a write that has streamed its
 * rows to files keeps its instant, since those files bear it. So it cannot rewrite a file group in a later attempt: its
 * base file would seem older than the one that it follows. */
#include "write/attempt.h"

#include <assert.h>
#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "index/uniqueness.h"
#include "table/lock.h"
#include "write/apply/plan.h"
#include "write/begin.h"
#include "write/conflict.h"
#include "write/read_set.h"
#include "write/steps.h"
#include "write/tag/all.h"
#include "write/tombstones.h"

/* Keys are compared with those of other commits outside the lock, unless that is quicker than taking the lock again.
 * Beside a busy writer there is always one more commit, so the last round stays under the lock. */
#define MOST_KEYS_UNDER_LOCK ((uint64_t)64 << 10)
#define MOST_UNLOCKED_ROUNDS 2

typedef struct {
    write_job *job;
    const text_list *dropped;
    store_lease *held_lock;
    bool pinned; /* The rows depend on the job's first state. */
    bool again;  /* It does not start from the first state. */

    attempt_outcome outcome;
    tl_time idle_plan; /* With ATTEMPT_BLOCKED_BY_IDLE_PLAN. */

    tbl_state *checked;  /* No commit that this has conflicts with the write. */
    tbl_state *deferred; /* The same but for `suspects`, which are to be compared outside the lock; or NULL. */
    key_suspects suspects;
    unsigned unlocked_rounds;
} attempt;

static bool rewrites_any(const write_plan *plan) {
    for (size_t i = 0; i < plan->num_partitions; i++) {
        for (size_t j = 0; j < plan->partitions[i].num_groups; j++) {
            if (plan->partitions[i].groups[j].rewrites) return true;
        }
    }
    return false;
}

/* Whether streamed files keep the write from trying again; see the top of this file. */
static bool is_stuck_with_instant(const write_job *job) { return job->staged.streamed && rewrites_any(&job->plan); }

/* Notes whether to wait for the clusterings and restores that are pending. */
static parka_status judge_pending_services(attempt *t, const tl_timeline *timeline, parka_error *err) {
    bool any_is_running = false;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (other->completed || other->being_undone ||
            !(other->action == ACTION_CLUSTERING || other->action == ACTION_RESTORE))
            continue;

        heartbeat_state liveness;
        TRY(heartbeat_examine(t->job->target.env, other->requested, &liveness, err));
        if (liveness != HEARTBEAT_ALIVE && liveness != HEARTBEAT_DEAD) {
            (void)snprintf(t->idle_plan.text, sizeof t->idle_plan.text, "%s", other->requested);
            t->outcome = ATTEMPT_BLOCKED_BY_IDLE_PLAN;
            return PARKA_OK;
        }
        any_is_running = true;
    }
    if (any_is_running) t->outcome = ATTEMPT_BLOCKED_BY_LIVE_SERVICE;
    return PARKA_OK;
}

static parka_status check_services(attempt *t, const tbl_state *state, const tbl_pending *pending, parka_error *err) {
    parka_status rc = conflict_check_services(&t->job->plan, state, pending, err);
    if (rc == PARKA_CONFLICT) TRY(judge_pending_services(t, &state->timeline, err));
    return rc;
}

static parka_status check_keys(attempt *t, const tbl_state *fresh, parka_error *err) {
    bool is_quick = t->suspects.work <= MOST_KEYS_UNDER_LOCK && !store_is_remote(fresh->env->store);
    if (!t->suspects.file_groups.count || is_quick || t->unlocked_rounds == MOST_UNLOCKED_ROUNDS)
        return conflict_compare_keys(&t->job->plan, job_absent_finder(t->job), fresh, &t->suspects, err);
    t->deferred = tbl_state_retain(fresh);
    return err_set(err, PARKA_CONFLICT, "another commit added keys that have not been compared yet");
}

static parka_status check_under_lock(void *self, const tbl_state *fresh, parka_error *err) {
    attempt *t = self;
    write_job *job = t->job;
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    tbl_pending pending;
    bool columns_changed;
    t->outcome = ATTEMPT_FINAL;

    TRY(read_set_check(staged->options.unchanged_since, fresh, err));
    parka_status rc = conflict_check_schema(plan, fresh, &columns_changed, err);
    if (columns_changed) t->outcome = ATTEMPT_LOST_TO_SCHEMA_CHANGE;
    if (rc) return rc;

    TRY(pending_load(fresh, &plan->a, &pending, err));
    TRY(check_services(t, fresh, &pending, err));

    rc = conflict_check_commits(plan, &t->checked->timeline, fresh, &pending, &t->suspects, err);
    if (!rc) rc = check_keys(t, fresh, err);
    if (!rc) rc = tombstones_commit(plan, fresh, err);
    if (rc == PARKA_CONFLICT && !is_stuck_with_instant(job)) t->outcome = ATTEMPT_LOST_RACE;

    if (rc || !target->settings.index.global) return rc;
    return uniqueness_note(target->table, fresh, txn_instant(target->txn), staged->options.mode == PARKA_OVERWRITE,
                           &target->commit.keys_note, err);
}

static void report(const write_target *target, const tl_time *completed, parka_commit *out) {
    *out = (parka_commit){.num_late = target->commit.num_late,
                          .num_deletes = target->commit.num_replaced,
                          .num_moved = target->commit.num_moved};
    (void)snprintf(out->requested_time, sizeof out->requested_time, "%s", txn_instant(target->txn));
    (void)snprintf(out->completion_time, sizeof out->completion_time, "%s", completed->text);
    for (const tl_write_stat *stat = target->commit.stats; stat < target->commit.stats + target->commit.num_stats;
         stat++) {
        out->num_inserts += stat->num_inserts;
        out->num_updates += stat->num_updates;
        out->num_deletes += stat->num_deletes;
    }
}

/* The latest slices were not the latest any more, and have been cleaned or restored. */
static parka_status retry_if_outdated(attempt *t, parka_status rc) {
    bool is_outdated = rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED;
    t->outcome = is_outdated && !is_stuck_with_instant(t->job) ? ATTEMPT_LOST_RACE : ATTEMPT_FINAL;
    return rc;
}

static parka_status follow_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    bool columns_changed;
    TRY(read_set_check(job->staged.options.unchanged_since, target->state, err));
    parka_status rc = conflict_check_schema(&job->plan, target->state, &columns_changed, err);

    /* A write whose rows are in files already, or that has none, can commit the new columns along with its own. */
    if (columns_changed && (job->staged.streamed || t->dropped)) rc = target_follow_schema(target, err);
    else if (columns_changed) t->outcome = ATTEMPT_SCHEMA_CHANGED;
    if (rc) return rc;

    return retry_if_outdated(t, tag_all(job, t->dropped, err));
}

/* Reading the input may take so long that others archive or clean what the first state names. That is no conflict,
 * unless the rows were chosen from that state. */
static parka_status follow_usable_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    parka_status rc = follow_state(t, err);
    if (t->outcome != ATTEMPT_LOST_RACE || t->pinned || target->state != target->first_state) return rc;

    t->outcome = ATTEMPT_FINAL;
    t->again = true;
    job_end_attempt(job);
    TRY(tbl_state_load(target->table, false, &target->state, err));
    return follow_state(t, err);
}

static void pack_small_files(write_plan *plan) {
    /* No older than the one under which the instant was requested. */
    tbl_state *now = tbl_state_latest(plan->target->table);
    if (now) conflict_mark_contested(plan, now);
    tbl_state_release(now);
    apply_pack_small_files(plan);
}

static parka_status commit(attempt *t, tl_time *out_completed, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    t->checked = tbl_state_retain(t->pinned ? target->first_state : target->state);
    for (;; t->unlocked_rounds++) {
        progress_enter_phase(&target->progress, "committing", 0);
        TRY(progress_poll_now(&target->progress, err)); /* The last chance to cancel. */
        parka_status rc = txn_commit(target->txn, &t->held_lock, &target->reader, &target->commit, check_under_lock, t,
                                     out_completed, err);
        if (!t->deferred) return rc;

        tbl_state_release(t->checked);
        t->checked = t->deferred;
        t->deferred = NULL;
        TRY(retry_if_outdated(
            t, conflict_compare_keys(&job->plan, job_absent_finder(job), t->checked, &t->suspects, err)));
    }
}

static parka_status run_attempt(attempt *t, parka_commit *out, parka_error *err) {
    write_job *job = t->job;
    const write_target *target = &job->target;
    write_plan *plan = &job->plan;
    tl_time completed;
    TRY(follow_usable_state(t, err));
    TRY(check_services(t, target->state, &plan->pending, err));
    if (t->again && is_stuck_with_instant(job)) {
        return err_set(err, PARKA_CONFLICT, "another writer deleted keys that this append adds");
    }

    if (!target->txn) TRY(write_begin_txn(&job->staged, t->held_lock, err));
    pack_small_files(plan);
    TRY(retry_if_outdated(t, job->steps->apply(job, err)));
    TRY(retry_if_outdated(t, tombstones_write(plan, err)));
    TRY(commit(t, &completed, err));
    if (out) report(target, &completed, out);
    return PARKA_OK;
}

/* Waits for other writers' turns, takes the lock if `locks`, clears up after dead writers, and reads the table. */
static parka_status begin_attempt(attempt *t, const write_turn *turn, bool locks, int64_t *out_began_ms,
                                  parka_error *err) {
    const staged_input *staged = &t->job->staged;
    write_target *target = staged->target;
    arena a = {.mem = target->env->mem};
    store_listing heartbeats;
    bool waited = false, recovered = false;
    parka_status rc = turn_wait(target->env, turn, &target->settings.lock, &a, &heartbeats, &waited, err);
    if (!rc && locks) rc = tbl_lock(target->env, target->settings.lock, &t->held_lock, err);
    *out_began_ms = target->env->clock->now_ms(target->env->clock);
    if (!rc)
        rc = recover_if_listed(target->table, &target->settings, target->first_state, t->held_lock, &heartbeats,
                               &recovered, err);
    arena_clear(&a);
    if (rc) return rc;

    /* A write that has already acted on its first state goes on with it. */
    bool has_acted = t->pinned || staged->streamed;
    if (t->again || ((recovered || waited) && !has_acted))
        return tbl_state_load(target->table, false, &target->state, err);
    target->state = tbl_state_retain(target->first_state);
    return PARKA_OK;
}

static parka_status make_attempt(attempt *t, const write_turn *turn, bool locks, int64_t *out_took_ms,
                                 parka_commit *out, parka_error *err) {
    const write_job *job = t->job;
    util_clock *clock = job->target.env->clock;
    assert(!job->target.state && !job->plan.num_partitions); /* The attempt before has ended. */

    int64_t began_ms;
    parka_status rc = begin_attempt(t, turn, locks, &began_ms, err);
    if (!rc) rc = run_attempt(t, out, err);
    *out_took_ms = clock->now_ms(clock) - began_ms;

    if (t->held_lock) t->held_lock->release(t->held_lock);
    tbl_state_release(t->checked);
    assert(!t->deferred);
    assert(rc || t->outcome == ATTEMPT_FINAL); /* A commit that stands must never be made again. */
    return rc;
}

static parka_status attempt_repeatedly(write_job *job, const text_list *dropped, write_turn *turn,
                                       attempt_outcome *out_outcome, parka_commit *out, parka_error *err) {
    write_target *target = &job->target;
    retry_policy policy = {.max_conflicts = target->settings.conflict_retries};
    bool streamed = job->staged.streamed;
    int64_t took_ms = 0;
    for (bool again = false;; again = true) {
        attempt t = {.job = job, .dropped = dropped, .again = again};
        bool locks = !streamed && retry_needs_lock(&policy, took_ms);
        parka_status rc = make_attempt(&t, turn, locks, &took_ms, out, err);
        if (!retry_allowed(&policy, t.outcome, t.idle_plan.text)) {
            *out_outcome = t.outcome;
            return rc;
        }

        if (t.outcome == ATTEMPT_BLOCKED_BY_LIVE_SERVICE) turn_end(turn); /* Others need not wait for it too. */
        TRY(retry_claim_turn(&policy, target->env, took_ms, !streamed, turn, err));
        if (!streamed) target_end_txn(target);
        job_end_attempt(job);
        retry_back_off(&policy, target->env);
        TRY(progress_poll(&target->progress, err));
    }
}

parka_status attempt_until_committed(write_job *job, const text_list *dropped, attempt_outcome *out_outcome,
                                     parka_commit *out, parka_error *err) {
    write_turn turn = turn_borrow_from_handle(job->target.table);
    *out_outcome = ATTEMPT_FINAL;
    parka_status rc = attempt_repeatedly(job, dropped, &turn, out_outcome, out, err);
    turn_end(&turn);
    return rc;
}

parka_status attempt_once(write_job *job, const write_turn *turn, attempt_outcome *out_outcome, parka_commit *out,
                          parka_error *err) {
    write_turn borrowed = turn_borrow_from_handle(job->target.table);
    attempt t = {.job = job, .pinned = true};
    int64_t took_ms;
    parka_status rc = make_attempt(&t, turn ? turn : &borrowed, false, &took_ms, out, err);
    *out_outcome = t.outcome;
    turn_end(&borrowed);
    return rc;
}
