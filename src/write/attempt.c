/* An attempt reads the table, tags the spooled rows, writes its files, and checks under the lock that no commit
 * that it did not see conflicts. If one does, the next attempt starts from the same rows.
 *
 * A write that keeps losing must still finish. A short one holds the lock for a whole attempt. A long one would make
 * others fail on the lock's time-out, so it takes a turn (commit/turn.h) instead. */
#include "write/attempt.h"

#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/recover.h"
#include "index/uniqueness.h"
#include "table/lock.h"
#include "table/timeline/future.h"
#include "write/apply/plan.h"
#include "write/begin.h"
#include "write/conflict.h"
#include "write/read_set.h"
#include "write/stage/aliases.h"
#include "write/steps.h"
#include "write/tag/absent.h"
#include "write/tombstones.h"

#define CONFLICTS_BEFORE_LOCKING 3
#define LONGEST_LOCKED_ATTEMPT_MS 5000

/* Keys are compared with those of other commits outside the lock, unless that is quicker than taking the lock again.
 * Beside a busy writer there is always one more commit, so the last round stays under the lock. */
#define MOST_KEYS_UNDER_LOCK ((uint64_t)64 << 10)
#define MOST_UNLOCKED_ROUNDS 2

typedef struct {
    write_job *job;
    const text_list *dropped;
    store_lease *held_lock;
    bool pinned; /* The rows depend on the job's first state. */
    bool again;
    bool may_retry; /* Set by a conflict that another attempt can get past. */
    bool waits;     /* For a service of another process, which does not count as a conflict. */
    tl_time idle;   /* The service in its way that nobody is running, or empty. */
    view_slice *replaced;

    tbl_state *checked;  /* No commit that this has conflicts with the write. */
    tbl_state *deferred; /* The same but for `suspects`, which are to be compared outside the lock; or NULL. */
    key_suspects suspects;
    unsigned unlocked_rounds;
} attempt;

static const write_input nothing;

static parka_status list_partitions(attempt *t, parka_error *err) {
    write_plan *plan = &t->job->plan;
    const staged_input *staged = plan->staged;
    size_t count = staged->names_no_partition ? plan->view.count * staged->inputs.count : staged->inputs.count;
    if (t->dropped) count = t->dropped->count;
    TRY(ARENA_NEW(&plan->a, plan->partitions, count + staged->options.num_partitions + 1, err));
    for (size_t i = 0; i < count; i++) {
        const write_input *input = t->dropped ? &nothing : staged->inputs.at[staged->names_no_partition ? 0 : i];
        const char *path = staged->names_no_partition ? plan->view.at[i].partition : input->path;
        plan->partitions[i] =
            (write_partition){.path = t->dropped ? t->dropped->at[i] : path, .input = input, .inserts = &nothing.input};
    }
    sort_items(plan->partitions, count, sizeof *plan->partitions, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(plan->partitions[i - 1].path, plan->partitions[i].path) != 0)
            plan->partitions[plan->num_partitions++] = plan->partitions[i];
    }
    text_list emptied = {staged->options.num_partitions, (const char **)staged->options.partitions};
    for (size_t i = 0, with_rows = plan->num_partitions; i < emptied.count; i++) {
        if (bsearch(&emptied.at[i], plan->partitions, with_rows, sizeof *plan->partitions, text_order) ||
            text_list_has((text_list){i, emptied.at}, emptied.at[i]))
            continue;
        plan->partitions[plan->num_partitions++] =
            (write_partition){.path = emptied.at[i], .input = &nothing, .inserts = &nothing.input};
    }
    if (emptied.count) sort_items(plan->partitions, plan->num_partitions, sizeof *plan->partitions, text_order);
    return PARKA_OK;
}

/* Those of the input, and then the others of the table. */
static parka_status list_all_partitions(write_plan *plan, parka_error *err) {
    const staged_input *staged = plan->staged;
    write_partition *at;
    size_t count = 0;
    TRY(ARENA_NEW(&plan->a, at, staged->inputs.count + plan->view.count, err));
    for (size_t i = 0; i < staged->inputs.count; i++) {
        const write_input *input = staged->inputs.at[i];
        if (input != staged->mixed) at[count++] = (write_partition){.path = input->path, .input = input};
    }
    size_t named = count;
    text_list emptied = {staged->options.num_partitions, (const char **)staged->options.partitions};
    sort_items(at, named, sizeof *at, text_order);
    for (size_t i = 0; staged->options.mode != PARKA_OVERWRITE && i < plan->view.count; i++) {
        const char *path = plan->view.at[i].partition;
        if ((i && !strcmp(plan->view.at[i - 1].partition, path)) || bsearch(&path, at, named, sizeof *at, text_order))
            continue;
        at[count++] =
            (write_partition){.path = path, .input = &nothing, .only_searched = !text_list_has(emptied, path)};
    }
    sort_items(at, count, sizeof *at, text_order);
    plan->partitions = at;
    plan->num_partitions = count;
    return PARKA_OK;
}

static parka_status load_view(attempt *t, parka_error *err) {
    write_plan *plan = &t->job->plan;
    const staged_input *staged = plan->staged;
    if (staged->scope == KEY_SCOPE_TABLE || staged->names_no_partition || staged->options.mode == PARKA_OVERWRITE) {
        TRY(view_load(plan->target->state, NULL, &plan->a, &plan->view, err));
        return staged->scope == KEY_SCOPE_TABLE ? list_all_partitions(plan, err) : list_partitions(t, err);
    }
    TRY(list_partitions(t, err));
    text_list paths = {plan->num_partitions, NULL};
    TRY(ARENA_NEW(&plan->a, paths.at, paths.count + 1, err));
    for (size_t i = 0; i < paths.count; i++) paths.at[i] = plan->partitions[i].path;
    return view_load(plan->target->state, &paths, &plan->a, &plan->view, err);
}

static parka_status live_slice(write_plan *plan, const view_group *group, view_slice *out, parka_error *err) {
    TRY(view_slice_at(&plan->view, group, TL_NOW, &plan->a, out, err));
    view_slice_use_compacted_log(out);
    return view_check_slice(&plan->view, out, err);
}

static parka_status list_groups(write_plan *plan, write_partition *partition, parka_error *err) {
    const view_group *first;
    size_t count = view_partition(&plan->view, partition->path, &first);
    TRY(ARENA_NEW(&plan->a, partition->groups, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        write_group *group = &partition->groups[partition->num_groups];
        group->group_ends.mem = plan->target->env->mem;
        TRY(live_slice(plan, &first[i], &group->slice, err));
        group->rewrites = tl_groups_have(&plan->staged->renewed, partition->path, first[i].file_id);
        partition->num_groups += view_slice_exists(&group->slice);
    }
    return PARKA_OK;
}

static bool replaces_some_of(const tl_group_ids *replaced, const char *partition) {
    for (size_t i = 0; i < replaced->count; i++) {
        if (!strcmp(replaced->at[i].partition, partition)) return true;
    }
    return false;
}

/* The view holds just the partitions that are replaced, and those that are only searched. */
static parka_status list_replaced(attempt *t, parka_error *err) {
    write_job *job = t->job;
    write_plan *plan = &job->plan;
    tl_group_ids *replaced = &job->target.commit.replaced;
    tl_time horizon = future_horizon(job->target.state);
    TRY(ARENA_NEW(&plan->a, replaced->at, plan->view.count + 1, err));
    TRY(ARENA_NEW(&plan->a, t->replaced, plan->view.count + 1, err));
    for (const view_group *group = plan->view.at; group < plan->view.at + plan->view.count; group++) {
        const write_partition *partition = write_plan_partition(plan, group->partition);
        if (partition && partition->only_searched) continue;
        if (job->staged.reloads) {
            /* Its files may be gone. If a commit from the future replaced it, it must stay so once that is discarded.
             */
            if (!group->replaced_by || future_has(&horizon, group->replaced_by))
                replaced->at[replaced->count++] = (tl_group_id){group->partition, group->file_id};
            continue;
        }
        TRY(live_slice(plan, group, &t->replaced[replaced->count], err));
        if (view_slice_exists(&t->replaced[replaced->count]))
            replaced->at[replaced->count++] = (tl_group_id){group->partition, group->file_id};
    }
    for (size_t i = 0; t->dropped && i < t->dropped->count; i++) {
        if (!replaces_some_of(replaced, t->dropped->at[i]))
            return err_set(err, PARKA_BAD_INPUT, "the table has no partition '%s'; `parka files` lists their names",
                           t->dropped->at[i]);
    }
    if (job->staged.reloads) return PARKA_OK;
    for (size_t i = 0; i < replaced->count; i++) TRY(aliases_check_replaced(plan, &t->replaced[i], err));
    return job->steps->count_replaced(job, t->replaced, replaced->count, err);
}

static void count_late_rows(const write_plan *plan) {
    write_target *target = plan->target;
    bool unjudged = false;
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        target->commit.num_late += p->late;
        target->commit.num_moved += p->moved;
        for (size_t i = 0; i < p->num_groups; i++) unjudged |= p->groups[i].unjudged;
    }
    target->commit.log_rows_won &= !unjudged;
    if (unjudged) target->commit.num_late = -1;
}

static parka_status tag_inputs(attempt *t, parka_error *err) {
    static const char *const operations[] = {"UPSERT", "INSERT", "INSERT_OVERWRITE_TABLE", "INSERT_OVERWRITE",
                                             "DELETE"};
    write_job *job = t->job;
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    target_begin_commit(target, t->dropped ? "DELETE_PARTITION" : operations[staged->options.mode]);
    target->commit.log_rows_won = target->state->config.mor;
    TRY(pending_load(target->state, &plan->a, &plan->pending, err));
    TRY(tombstones_begin(plan, err));
    TRY(load_view(t, err));
    progress_enter_phase(&target->progress, "locating", plan->num_partitions);
    if (staged_replaces(staged)) TRY(list_replaced(t, err));
    for (size_t i = 0; i < plan->num_partitions; i++) {
        if (!staged_replaces(staged) || plan->partitions[i].only_searched)
            TRY(list_groups(plan, &plan->partitions[i], err));
    }
    if (!t->dropped) TRY(job->steps->tag(job, err));
    count_late_rows(plan);
    return PARKA_OK;
}

/* Most writes move no row and repeat no key in another partition. So each partition is tagged by itself, side by
 * side, and only the keys that were absent are looked for elsewhere. If one is found, all partitions are tagged
 * together. */
static parka_status tag_all(attempt *t, parka_error *err) {
    write_job *job = t->job;
    staged_input *staged = &job->staged;
    staged->keys_are_unique =
        staged->scope != KEY_SCOPE_PARTITION && uniqueness_of(job->target.state) == UNIQUENESS_PROVEN;
    if (staged->scope != KEY_SCOPE_HOME_FIRST) return tag_inputs(t, err);

    bool crosses = !staged_may_stop_at_home(staged);
    if (!crosses) {
        parka_status rc = tag_inputs(t, err);
        /* A row that is refused here may follow its key's delete in another partition's input. */
        crosses = rc == PARKA_BAD_INPUT && staged->has_flag;
        if (!rc) rc = absent_keys_cross(&job->plan, job_absent_finder(job), &crosses, err);
        if (!crosses) return rc;
    }
    write_plan_clear_partitions(&job->plan);
    TRY(job->steps->mix_inputs(job, err));
    return tag_inputs(t, err);
}

static bool rewrites_any(const write_plan *plan) {
    for (size_t i = 0; i < plan->num_partitions; i++) {
        for (size_t j = 0; j < plan->partitions[i].num_groups; j++) {
            if (plan->partitions[i].groups[j].rewrites) return true;
        }
    }
    return false;
}

/* A clustering or restore that has a heartbeat will finish, or be recovered. */
static parka_status check_services(attempt *t, const tbl_state *state, const tbl_pending *pending, parka_error *err) {
    parka_status rc = conflict_check_services(&t->job->plan, state, pending, err);
    bool waits = rc == PARKA_CONFLICT;
    for (const tl_instant *other = state->timeline.at; waits && other < state->timeline.at + state->timeline.count;
         other++) {
        heartbeat_state liveness;
        if (other->completed || other->being_undone || !(tl_is(other, "clustering") || tl_is(other, "restore")))
            continue;
        TRY(heartbeat_examine(t->job->target.env, other->requested, &liveness, err));
        t->may_retry = true; /* Without a heartbeat it may still have finished just now. */
        waits = liveness == HEARTBEAT_ALIVE || liveness == HEARTBEAT_DEAD;
        if (!waits) (void)snprintf(t->idle.text, sizeof t->idle.text, "%s", other->requested);
    }
    t->waits = waits;
    return rc;
}

static tbl_state *retain(const tbl_state *state) {
    ((tbl_state *)state)->references++;
    return (tbl_state *)state;
}

static parka_status check_keys(attempt *t, const tbl_state *fresh, parka_error *err) {
    bool is_quick = t->suspects.work <= MOST_KEYS_UNDER_LOCK && !store_is_remote(fresh->env->store);
    if (!t->suspects.file_groups.count || is_quick || t->unlocked_rounds == MOST_UNLOCKED_ROUNDS)
        return conflict_compare_keys(&t->job->plan, job_absent_finder(t->job), fresh, &t->suspects, err);
    t->deferred = retain(fresh);
    return err_set(err, PARKA_CONFLICT, "another commit added keys that have not been compared yet");
}

static parka_status check_under_lock(void *self, const tbl_state *fresh, parka_error *err) {
    attempt *t = self;
    write_job *job = t->job;
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    tbl_pending pending;
    TRY(read_set_check(staged->options.unchanged_since, fresh, err));
    parka_status rc = conflict_check_schema(plan, fresh, &job->schema_moved, err);
    t->may_retry = job->schema_moved;
    if (rc) return rc;
    TRY(pending_load(fresh, &plan->a, &pending, err));
    TRY(check_services(t, fresh, &pending, err));

    rc = conflict_check_commits(plan, &t->checked->timeline, fresh, &pending, &t->suspects, err);
    if (!rc) rc = check_keys(t, fresh, err);
    if (!rc) rc = tombstones_commit(plan, fresh, err);
    t->may_retry = rc == PARKA_CONFLICT && !(staged->streamed && rewrites_any(plan));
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
    t->may_retry = (rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED) &&
                   !(t->job->staged.streamed && rewrites_any(&t->job->plan));
    return rc;
}

static parka_status follow_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    TRY(read_set_check(job->staged.options.unchanged_since, target->state, err));
    parka_status rc = conflict_check_schema(&job->plan, target->state, &job->schema_moved, err);
    if (job->schema_moved && (job->staged.streamed || t->dropped)) {
        rc = target_follow_schema(target, err);
        if (!rc) job->schema_moved = false;
    }
    t->may_retry = rc && t->pinned && job->schema_moved; /* Its caller starts again; others stage their rows again. */
    return rc ? rc : retry_if_outdated(t, tag_all(t, err));
}

/* Reading the input may take so long that others archive or clean what the first state names. That is no conflict,
 * unless the rows were chosen from that state. */
static parka_status follow_usable_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    parka_status rc = follow_state(t, err);
    if (!t->may_retry || t->pinned || target->state != target->first_state) return rc;

    t->may_retry = false;
    t->again = true;
    job_end_attempt(job);
    TRY(tbl_state_load(target->table, false, &target->state, err));
    return follow_state(t, err);
}

static void pack_small_files(write_plan *plan) {
    tbl_state *now =
        tbl_state_latest(plan->target->table); /* No older than the one under which the instant was requested. */
    if (now) conflict_mark_contested(plan, now);
    tbl_state_release(now);
    apply_pack_small_files(plan);
}

static parka_status commit(attempt *t, tl_time *out_completed, parka_error *err) {
    write_job *job = t->job;
    write_target *target = &job->target;
    t->checked = retain(t->pinned ? target->first_state : target->state);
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
    /* Streamed files keep their instant, which is by now too old for a base file that follows another writer's. */
    if (job->staged.streamed && t->again && rewrites_any(plan)) {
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

void attempt_back_off(const tbl_env *env, uint64_t conflicts) {
    uint64_t most_us = UINT64_C(2000) << MIN(conflicts, 8);
    env->clock->sleep_us(env->clock, (int64_t)(env->clock->random(env->clock) % most_us));
}

parka_status attempt_claim_turn(const tbl_env *env, uint64_t conflicts, int64_t took_ms, bool can_lock,
                                write_turn *turn, parka_error *err) {
    bool is_long = took_ms >= LONGEST_LOCKED_ATTEMPT_MS;
    bool is_due = turn->beat || (is_long && conflicts) || (!can_lock && conflicts >= CONFLICTS_BEFORE_LOCKING);
    return is_due ? turn_take(env, took_ms, turn, err) : PARKA_OK;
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
    target->state = retain(target->first_state);
    return PARKA_OK;
}

static parka_status attempt_repeatedly(write_job *job, const text_list *dropped, write_turn *turn, bool *stale,
                                       parka_commit *out, parka_error *err) {
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    util_clock *clock = target->env->clock;
    int64_t took_ms = 0, began_ms;
    tl_time idle_before = {0};
    for (uint64_t attempts = 0, conflicts = 0;; attempts++) {
        attempt t = {.job = job, .dropped = dropped, .pinned = stale, .again = attempts > 0};
        bool locks = conflicts >= CONFLICTS_BEFORE_LOCKING && took_ms < LONGEST_LOCKED_ATTEMPT_MS && !staged->streamed;
        parka_status rc = begin_attempt(&t, turn, locks, &began_ms, err);
        if (!rc) rc = run_attempt(&t, out, err);
        took_ms = clock->now_ms(clock) - began_ms;
        if (t.held_lock) t.held_lock->release(t.held_lock);
        tbl_state_release(t.checked);

        conflicts = t.waits ? 0 : conflicts + 1;
        bool stays_idle = *t.idle.text && !strcmp(t.idle.text, idle_before.text);
        idle_before = t.idle;
        t.may_retry &= conflicts <= target->settings.conflict_retries && !stays_idle;
        if (stale) *stale = t.may_retry;
        if (!t.may_retry || stale) return rc;

        if (t.waits) turn_end(turn); /* Others need not wait for that service too. */
        TRY(attempt_claim_turn(target->env, conflicts, took_ms, !staged->streamed, turn, err));
        if (!staged->streamed) target_end_txn(target);
        job_end_attempt(job);
        attempt_back_off(target->env, attempts);
        TRY(progress_poll(&target->progress, err));
    }
}

parka_status attempt_until_committed(write_job *job, const text_list *dropped, bool *stale, parka_commit *out,
                                     parka_error *err) {
    write_turn own = turn_borrow_from_handle(job->target.table);
    parka_status rc = attempt_repeatedly(job, dropped, job->turn ? job->turn : &own, stale, out, err);
    turn_end(&own);
    return rc;
}
