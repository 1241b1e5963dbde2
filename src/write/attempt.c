/* The attempts of a write. Each goes through these steps, and needs the table's lock only to request its instant and to
 * commit:
 *
 *   begin    wait for other writers' turns, clear up after dead writers, and take a state of the table
 *   tag      make the plan from that state (write/tag/all.h)
 *   apply    request an instant, and write the plan's files under it
 *   commit   check that no commit which the state lacks conflicts with the plan, and publish
 *
 *     begin --> tag --> apply --> commit --> committed
 *       ^                          |  ^
 *       |                          |  '-- compare keys outside the lock, at most MOST_UNLOCKED_ROUNDS times
 *       '--- any step loses a race-'
 *
 * A failed attempt leaves an attempt_outcome, by which commit/retry.h decides whether there is another.
 *
 * Invariants:
 *   1. An attempt does not change which rows are staged, so every attempt writes the same input.
 *   2. An attempt starts with no state and an empty plan, and makes its whole plan from one state.
 *   3. Each attempt has a new instant. The exception is a write that streamed its rows to files, because those files
 *      bear its instant. Such a write cannot rewrite a file group in a later attempt: its base file would seem older
 *      than the one that it follows.
 *   4. No commit in `checked` conflicts with the plan. The write commits only if it has checked every later commit
 *      too, and has not released the lock since.
 *   5. An attempt that committed is ATTEMPT_FINAL, so a write is never applied twice. */
#include "write/attempt.h"

#include <assert.h>
#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "datafile/closing_writer.h"
#include "index/uniqueness.h"
#include "table/lock.h"
#include "write/apply/plan.h"
#include "write/begin.h"
#include "write/conflict.h"
#include "write/overlap.h"
#include "write/partial_upsert.h"
#include "write/read_set.h"
#include "write/redefine.h"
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
    store_lease *held_lock; /* NULL unless the attempt holds the lock throughout. */
    bool is_pinned;         /* The rows depend on the job's first state. */
    bool is_retry;          /* It starts from a state that is later than the job's first. */

    attempt_outcome outcome;
    tl_time idle_plan; /* With ATTEMPT_BLOCKED_BY_IDLE_PLAN. */

    tbl_state *checked;  /* No commit in this state conflicts with the plan. */
    tbl_state *deferred; /* A later state in which only `suspects` are still to be compared; or NULL. */
    key_suspects suspects;
    unsigned unlocked_rounds;
} attempt;

static bool rewrites_any(const write_plan *plan) {
    for (size_t i = 0; i < plan->num_partitions; i++) {
        for (size_t j = 0; j < plan->partitions[i].num_file_groups; j++) {
            if (plan->partitions[i].file_groups[j].rewrites) return true;
        }
    }
    return false;
}

/* Whether streamed files keep the write from trying again; see the top of this file. */
static bool is_stuck_with_instant(const write_job *job) { return job->staged.streamed && rewrites_any(&job->plan); }

/* A pending clustering or restore is in the way. Sets the outcome by whether some process is running it, in which case
 * waiting will help. */
static parka_status classify_pending_services(attempt *self, const tl_timeline *timeline, parka_error *err) {
    bool any_is_running = false;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (other->completed || other->being_undone ||
            !(other->action == ACTION_CLUSTERING || other->action == ACTION_RESTORE))
            continue;

        heartbeat_state liveness;
        TRY(heartbeat_examine(self->job->target.env, other->requested, &liveness, err));
        if (liveness != HEARTBEAT_ALIVE && liveness != HEARTBEAT_DEAD) {
            (void)snprintf(self->idle_plan.text, sizeof self->idle_plan.text, "%s", other->requested);
            self->outcome = ATTEMPT_BLOCKED_BY_IDLE_PLAN;
            return PARKA_OK;
        }
        any_is_running = true;
    }
    if (any_is_running) self->outcome = ATTEMPT_BLOCKED_BY_LIVE_SERVICE;
    return PARKA_OK;
}

static parka_status check_services(attempt *self, const tbl_state *state, const tbl_pending *pending,
                                   parka_error *err) {
    parka_status rc = conflict_check_services(&self->job->plan, state, pending, err);
    if (rc == PARKA_CONFLICT) TRY(classify_pending_services(self, &state->timeline, err));
    return rc;
}

/* Compares the keys now, or puts that off until the lock is released: see commit_plan. */
static parka_status check_keys(attempt *self, const tbl_state *fresh, parka_error *err) {
    bool is_quick = self->suspects.work <= MOST_KEYS_UNDER_LOCK && !store_is_remote(fresh->env->store);
    is_quick |= overlap_is_allowed(&self->job->target); /* That check needs all unseen commits in one round. */
    if (!self->suspects.file_groups.count || is_quick || self->unlocked_rounds == MOST_UNLOCKED_ROUNDS)
        return conflict_compare_keys(&self->job->plan, job_absent_finder(self->job), fresh, &self->suspects, err);
    self->deferred = tbl_state_retain(fresh);
    return err_set(err, PARKA_CONFLICT, "another commit added keys that have not been compared yet");
}

/* The transaction's txn_check_fn. It runs every check of write/conflict.h, and sets the outcome by which one failed. */
static parka_status check_under_lock(void *context, const tbl_state *fresh, parka_error *err) {
    attempt *self = context;
    write_job *job = self->job;
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    tbl_pending pending;
    bool columns_changed;
    assert(self->checked && !self->deferred);
    self->outcome = ATTEMPT_FINAL;

    TRY(read_set_check(staged->options.unchanged_since, fresh, err));
    if (target->commit.has_partial_logs && partial_upsert_meets_statistics(staged, &fresh->config))
        return err_set(err, PARKA_CONFLICT, "the table got column statistics during the write");

    parka_status rc = conflict_check_schema(plan, fresh, &columns_changed, err);
    if (columns_changed) self->outcome = ATTEMPT_LOST_TO_SCHEMA_CHANGE;
    if (rc) return rc;

    TRY(pending_load(fresh, &plan->a, &pending, err));
    TRY(check_services(self, fresh, &pending, err));

    rc = conflict_check_commits(plan, &self->checked->timeline, fresh, &pending, &self->suspects, err);
    if (!rc) rc = check_keys(self, fresh, err);
    if (!rc) rc = tombstones_commit(plan, fresh, err);
    if (rc == PARKA_CONFLICT && !is_stuck_with_instant(job)) self->outcome = ATTEMPT_LOST_RACE;

    if (!rc && target->table->redefines) rc = redefine_announce(target, err);

    /* The commit will go in. Under a global index it notes whether keys are still known to be unique. */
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

/* Sets the outcome after a step that read the table's files. If they are gone, then a clean or a restore has overtaken
 * the attempt's state, and a new attempt can succeed. */
static parka_status note_if_outdated(attempt *self, parka_status rc) {
    bool is_outdated = rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED;
    self->outcome = is_outdated && !is_stuck_with_instant(self->job) ? ATTEMPT_LOST_RACE : ATTEMPT_FINAL;
    return rc;
}

/* Checks that the staged rows still fit the target's state, and makes the plan. */
static parka_status tag_against_state(attempt *self, parka_error *err) {
    write_job *job = self->job;
    write_target *target = &job->target;
    bool columns_changed;
    TRY(read_set_check(job->staged.options.unchanged_since, target->state, err));
    parka_status rc = conflict_check_schema(&job->plan, target->state, &columns_changed, err);

    /* A write whose rows are in files already, or that has none, can commit the new columns along with its own. */
    if (columns_changed && (job->staged.streamed || self->dropped)) rc = target_follow_schema(target, err);
    else if (columns_changed) self->outcome = ATTEMPT_SCHEMA_CHANGED;
    if (rc) return rc;

    return note_if_outdated(self, tag_all(job, self->dropped, err));
}

/* Reading the input may take so long that others archive or clean what the first state names. That is no conflict,
 * unless the rows were chosen from that state. */
static parka_status tag_against_usable_state(attempt *self, parka_error *err) {
    write_job *job = self->job;
    write_target *target = &job->target;
    parka_status rc = tag_against_state(self, err);
    if (self->outcome != ATTEMPT_LOST_RACE || self->is_pinned || target->state != target->first_state) return rc;

    self->outcome = ATTEMPT_FINAL;
    self->is_retry = true;
    job_end_attempt(job);
    TRY(tbl_state_load(target->table, false, &target->state, err));
    return tag_against_state(self, err);
}

static void pack_small_files(write_plan *plan) {
    /* The handle's latest state is at least as new as the one under which the instant was requested. */
    tbl_state *now = tbl_state_latest(plan->target->table);
    if (now) conflict_mark_contested(plan, now);
    tbl_state_release(now);
    apply_pack_small_files(plan);
}

static void describe_logs(const write_plan *plan) {
    tl_commit *commit = &plan->target->commit;
    commit->has_partial_logs = partial_upsert_has_partial_logs(plan);
    commit->log_rows_won &= !commit->has_partial_logs;
    commit->merges_in_any_order = overlap_merges_in_any_order(plan);
}

/* Each round takes the lock. A round that put off the comparison of keys makes it without the lock, and the next round
 * checks only what was committed since. */
static parka_status commit_plan(attempt *self, tl_time *out_completed, parka_error *err) {
    write_job *job = self->job;
    write_target *target = &job->target;
    self->checked = tbl_state_retain(self->is_pinned ? target->first_state : target->state);
    for (;; self->unlocked_rounds++) {
        assert(self->unlocked_rounds <= MOST_UNLOCKED_ROUNDS);
        progress_enter_phase(&target->progress, "committing", 0);
        TRY(progress_poll_now(&target->progress, err)); /* The last chance to cancel. */
        parka_status rc = self->unlocked_rounds
                              ? txn_commit_again(target->txn, &self->held_lock, &target->commit, check_under_lock, self,
                                                 out_completed, err)
                              : txn_commit(target->txn, &self->held_lock, &target->reader, &target->commit,
                                           check_under_lock, self, out_completed, err);
        if (!self->deferred) return rc;

        assert(rc); /* A round that put the comparison off did not commit. */
        tbl_state_release(self->checked);
        self->checked = self->deferred;
        self->deferred = NULL;
        TRY(note_if_outdated(
            self, conflict_compare_keys(&job->plan, job_absent_finder(job), self->checked, &self->suspects, err)));
    }
}

static parka_status run_attempt(attempt *self, parka_commit *out, parka_error *err) {
    write_job *job = self->job;
    const write_target *target = &job->target;
    write_plan *plan = &job->plan;
    tl_time completed;
    TRY(tag_against_usable_state(self, err));
    TRY(check_services(self, target->state, &plan->pending, err));
    if (self->is_retry && is_stuck_with_instant(job)) {
        return err_set(err, PARKA_CONFLICT, "another writer deleted keys that this append adds");
    }

    if (!target->txn) TRY(write_begin_txn(&job->staged, self->held_lock, err));
    assert(target->txn && target->state);
    pack_small_files(plan);
    TRY(note_if_outdated(self, job->steps->apply(job, err)));
    /* Spark's CDC query takes the rows that an overwrite deleted from the replaced file groups' latest slices. */
    if (!target->state->config.cdc) TRY(note_if_outdated(self, closing_files_write(&job->target, err)));
    TRY(note_if_outdated(self, tombstones_write(plan, err)));
    describe_logs(plan);
    TRY(commit_plan(self, &completed, err));
    if (out) report(target, &completed, out);
    return PARKA_OK;
}

/* Waits for other writers' turns, takes the lock if `holds_lock`, clears up after dead writers, and reads the table. */
static parka_status begin_attempt(attempt *self, const write_turn *turn, bool holds_lock, int64_t *out_began_ms,
                                  parka_error *err) {
    const staged_input *staged = &self->job->staged;
    write_target *target = staged->target;
    arena a = {.mem = target->env->mem};
    store_listing heartbeats;
    bool waited = false, recovered = false;
    parka_status rc = turn_wait(target->env, turn, &target->settings.lock, &a, &heartbeats, &waited, err);
    if (!rc && holds_lock) rc = tbl_lock(target->env, target->settings.lock, &self->held_lock, err);
    *out_began_ms = target->env->clock->now_ms(target->env->clock);
    if (!rc)
        rc = recover_if_listed(target->table, &target->settings, target->first_state, self->held_lock, &heartbeats,
                               &recovered, err);
    arena_clear(&a);
    if (rc) return rc;

    /* A write that has already acted on its first state goes on with it. */
    bool has_acted = self->is_pinned || staged->streamed;
    if (self->is_retry || ((recovered || waited) && !has_acted))
        return (self->held_lock ? tbl_state_load_locked : tbl_state_load)(target->table, false, &target->state, err);
    target->state = tbl_state_retain(target->first_state);
    return PARKA_OK;
}

static parka_status make_attempt(attempt *self, const write_turn *turn, bool holds_lock, int64_t *out_took_ms,
                                 parka_commit *out, parka_error *err) {
    const write_job *job = self->job;
    util_clock *clock = job->target.env->clock;
    assert(!job->target.state && !job->plan.num_partitions); /* The attempt before has ended. */
    assert(!job->target.txn || job->staged.streamed);

    int64_t began_ms;
    parka_status rc = begin_attempt(self, turn, holds_lock, &began_ms, err);
    if (!rc) rc = run_attempt(self, out, err);
    *out_took_ms = clock->now_ms(clock) - began_ms;

    if (self->held_lock) self->held_lock->release(self->held_lock);
    tbl_state_release(self->checked);
    assert(!self->deferred);
    assert(rc || self->outcome == ATTEMPT_FINAL); /* A commit that stands must never be made again. */
    return rc;
}

static parka_status attempt_repeatedly(write_job *job, const text_list *dropped, write_turn *turn,
                                       attempt_outcome *out_outcome, parka_commit *out, parka_error *err) {
    write_target *target = &job->target;
    retry_policy policy = {.max_conflicts = target->settings.conflict_retries};
    bool streamed = job->staged.streamed;
    int64_t took_ms = 0;
    for (bool is_retry = false;; is_retry = true) {
        attempt self = {.job = job, .dropped = dropped, .is_retry = is_retry};
        bool holds_lock = !streamed && retry_needs_lock(&policy, took_ms);
        parka_status rc = make_attempt(&self, turn, holds_lock, &took_ms, out, err);
        if (!retry_allowed(&policy, self.outcome, self.idle_plan.text)) {
            *out_outcome = self.outcome;
            return rc;
        }

        if (self.outcome == ATTEMPT_BLOCKED_BY_LIVE_SERVICE) turn_end(turn); /* Others need not wait for it too. */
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
    attempt self = {.job = job, .is_pinned = true};
    int64_t took_ms;
    parka_status rc = make_attempt(&self, turn ? turn : &borrowed, false, &took_ms, out, err);
    *out_outcome = self.outcome;
    turn_end(&borrowed);
    return rc;
}
