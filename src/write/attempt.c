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
#include "read/slice/merge.h"
#include "table/lock.h"
#include "table/timeline/future.h"
#include "task/write.h"
#include "write/apply/plan.h"
#include "write/conflict.h"
#include "write/read_set.h"
#include "write/stage/aliases.h"
#include "write/tag/absent.h"
#include "write/tag/mixing.h"
#include "write/tag/tag.h"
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
    atomic_int_least64_t replaced_rows;

    tbl_state *checked;  /* No commit that this has conflicts with the write. */
    tbl_state *deferred; /* The same but for `suspects`, which are to be compared outside the lock; or NULL. */
    key_suspects suspects;
    unsigned unlocked_rounds;
} attempt;

static const write_input nothing;

static parka_status list_partitions(attempt *t, parka_error *err) {
    write_job *job = t->job;
    size_t count = job->everywhere ? job->view.count * job_count_inputs(job) : job_count_inputs(job);
    if (t->dropped) count = t->dropped->count;
    TRY(ARENA_NEW(&job->attempt, job->partitions, count + job->options.num_partitions + 1, err));
    for (size_t i = 0; i < count; i++) {
        const write_input *input = t->dropped ? &nothing : job_input(job, job->everywhere ? 0 : i);
        const char *path = job->everywhere ? job->view.at[i].partition : input->path;
        job->partitions[i] =
            (write_partition){.path = t->dropped ? t->dropped->at[i] : path, .input = input, .inserts = &nothing.input};
    }
    sort_items(job->partitions, count, sizeof *job->partitions, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(job->partitions[i - 1].path, job->partitions[i].path) != 0)
            job->partitions[job->num_partitions++] = job->partitions[i];
    }
    text_list emptied = {job->options.num_partitions, (const char **)job->options.partitions};
    for (size_t i = 0, with_rows = job->num_partitions; i < emptied.count; i++) {
        if (bsearch(&emptied.at[i], job->partitions, with_rows, sizeof *job->partitions, text_order) ||
            text_list_has((text_list){i, emptied.at}, emptied.at[i]))
            continue;
        job->partitions[job->num_partitions++] =
            (write_partition){.path = emptied.at[i], .input = &nothing, .inserts = &nothing.input};
    }
    if (emptied.count) sort_items(job->partitions, job->num_partitions, sizeof *job->partitions, text_order);
    return PARKA_OK;
}

/* Those of the input, and then the others of the table. */
static parka_status list_all_partitions(write_job *job, parka_error *err) {
    write_partition *at;
    size_t count = 0;
    TRY(ARENA_NEW(&job->attempt, at, job_count_inputs(job) + job->view.count, err));
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        const write_input *input = job_input(job, i);
        if (input != job->mixed) at[count++] = (write_partition){.path = input->path, .input = input};
    }
    size_t named = count;
    text_list emptied = {job->options.num_partitions, (const char **)job->options.partitions};
    sort_items(at, named, sizeof *at, text_order);
    for (size_t i = 0; job->options.mode != PARKA_OVERWRITE && i < job->view.count; i++) {
        const char *path = job->view.at[i].partition;
        if ((i && !strcmp(job->view.at[i - 1].partition, path)) || bsearch(&path, at, named, sizeof *at, text_order))
            continue;
        at[count++] =
            (write_partition){.path = path, .input = &nothing, .only_searched = !text_list_has(emptied, path)};
    }
    sort_items(at, count, sizeof *at, text_order);
    job->partitions = at;
    job->num_partitions = count;
    return PARKA_OK;
}

static parka_status load_view(attempt *t, parka_error *err) {
    write_job *job = t->job;
    if (job->global || job->everywhere || job->options.mode == PARKA_OVERWRITE) {
        TRY(view_load(job->state, NULL, &job->attempt, &job->view, err));
        return job->global ? list_all_partitions(job, err) : list_partitions(t, err);
    }
    TRY(list_partitions(t, err));
    text_list paths = {job->num_partitions, NULL};
    TRY(ARENA_NEW(&job->attempt, paths.at, paths.count + 1, err));
    for (size_t i = 0; i < paths.count; i++) paths.at[i] = job->partitions[i].path;
    return view_load(job->state, &paths, &job->attempt, &job->view, err);
}

static parka_status live_slice(write_job *job, const view_group *group, view_slice *out, parka_error *err) {
    TRY(view_slice_at(&job->view, group, TL_NOW, &job->attempt, out, err));
    view_slice_use_compacted_log(out);
    return view_check_slice(&job->view, out, err);
}

static parka_status list_groups(write_job *job, write_partition *partition, parka_error *err) {
    const view_group *first;
    size_t count = view_partition(&job->view, partition->path, &first);
    TRY(ARENA_NEW(&job->attempt, partition->groups, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        write_group *group = &partition->groups[partition->num_groups];
        group->group_ends.mem = job->env->mem;
        TRY(live_slice(job, &first[i], &group->slice, err));
        group->rewrites = tl_groups_have(&job->renewed, partition->path, first[i].file_id);
        partition->num_groups += view_slice_exists(&group->slice);
    }
    return PARKA_OK;
}

static parka_status count_replaced(void *self, size_t index, parka_error *err) {
    attempt *t = self;
    uint64_t rows;
    TRY(merge_count_rows(&t->job->reader, &t->replaced[index], &rows, err));
    t->replaced_rows += (int64_t)rows;
    return job_poll(t->job, err);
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
    tl_group_ids *replaced = &job->commit.replaced;
    tl_time horizon = future_horizon(job->state);
    TRY(ARENA_NEW(&job->attempt, replaced->at, job->view.count + 1, err));
    TRY(ARENA_NEW(&job->attempt, t->replaced, job->view.count + 1, err));
    for (const view_group *group = job->view.at; group < job->view.at + job->view.count; group++) {
        const write_partition *partition = job_find_partition(job, group->partition);
        if (partition && partition->only_searched) continue;
        if (job->reloads) {
            /* Its files may be gone. If a commit from the future replaced it, it must stay so once that is discarded.
             */
            if (!group->replaced_by || future_has(&horizon, group->replaced_by))
                replaced->at[replaced->count++] = (tl_group_id){group->partition, group->file_id};
            continue;
        }
        TRY(live_slice(job, group, &t->replaced[replaced->count], err));
        if (view_slice_exists(&t->replaced[replaced->count]))
            replaced->at[replaced->count++] = (tl_group_id){group->partition, group->file_id};
    }
    for (size_t i = 0; t->dropped && i < t->dropped->count; i++) {
        if (!replaces_some_of(replaced, t->dropped->at[i]))
            return err_set(err, PARKA_BAD_INPUT, "the table has no partition '%s'; `parka files` lists their names",
                           t->dropped->at[i]);
    }
    if (job->reloads) return PARKA_OK;
    for (size_t i = 0; i < replaced->count; i++) TRY(aliases_check_replaced(job, &t->replaced[i], err));
    if (job_has_workers(job)) return dist_count_replaced(job, t->replaced, replaced->count, err);
    t->replaced_rows = 0;
    TRY(pool_for(job->env->pool, replaced->count, count_replaced, t, err));
    job->commit.num_replaced = t->replaced_rows;
    return PARKA_OK;
}

static parka_status tag_one(void *self, size_t index, parka_error *err) {
    write_job *job = self;
    TRY(tag_partition(job, &job->partitions[index], err));
    job->steps_done++;
    return PARKA_OK;
}

static void count_late_rows(write_job *job) {
    bool unjudged = false;
    for (const write_partition *p = job->partitions; p < job->partitions + job->num_partitions; p++) {
        job->commit.num_late += p->late;
        job->commit.num_moved += p->moved;
        for (size_t i = 0; i < p->num_groups; i++) unjudged |= p->groups[i].unjudged;
    }
    job->commit.log_rows_won &= !unjudged;
    if (unjudged) job->commit.num_late = -1;
}

static parka_status tag_inputs(attempt *t, parka_error *err) {
    static const char *const operations[] = {"UPSERT", "INSERT", "INSERT_OVERWRITE_TABLE", "INSERT_OVERWRITE",
                                             "DELETE"};
    write_job *job = t->job;
    job->reader = (read_context){job->env, job->state, &job->schema, &job->keys, .counts = NULL};
    job->commit = (tl_commit){.operation = t->dropped ? "DELETE_PARTITION" : operations[job->options.mode],
                              .schema = job->schema_json,
                              .log_rows_won = job->state->config.mor};
    TRY(pending_load(job->state, &job->attempt, &job->pending, err));
    TRY(tombstones_begin(job, err));
    TRY(load_view(t, err));
    job_enter_phase(job, "locating", job->num_partitions);
    if (job_replaces(job)) TRY(list_replaced(t, err));
    for (size_t i = 0; i < job->num_partitions; i++) {
        if (!job_replaces(job) || job->partitions[i].only_searched) TRY(list_groups(job, &job->partitions[i], err));
    }
    if (job_has_workers(job)) TRY(dist_tag(job, err));
    else if (job->global) TRY(tag_table(job, err));
    else if (!t->dropped) TRY(pool_for(job->env->pool, job->num_partitions, tag_one, job, err));
    count_late_rows(job);
    return PARKA_OK;
}

/* Most writes move no row and repeat no key in another partition. So each partition is tagged by itself, side by
 * side, and only the keys that were absent are looked for elsewhere. If one is found, all partitions are tagged
 * together. */
static parka_status tag_all(attempt *t, parka_error *err) {
    write_job *job = t->job;
    job->keys_are_unique = job->table_wide && uniqueness_of(job->state) == UNIQUENESS_PROVEN;
    if (!job->home_first) return tag_inputs(t, err);

    bool crosses = !job_may_stop_at_home(job);
    if (!crosses) {
        parka_status rc = tag_inputs(t, err);
        /* A row that is refused here may follow its key's delete in another partition's input. */
        crosses = rc == PARKA_BAD_INPUT && job->has_flag;
        if (!rc) rc = absent_keys_cross(job, &crosses, err);
        if (!crosses) return rc;
    }
    job_clear_partitions(job);
    TRY(job_has_workers(job) ? dist_mix_inputs(job, err) : mixing_join_inputs(job, err));
    return tag_inputs(t, err);
}

static bool rewrites_any(const write_job *job) {
    for (size_t i = 0; i < job->num_partitions; i++) {
        for (size_t j = 0; j < job->partitions[i].num_groups; j++) {
            if (job->partitions[i].groups[j].rewrites) return true;
        }
    }
    return false;
}

/* A clustering or restore that has a heartbeat will finish, or be recovered. */
static parka_status check_services(attempt *t, const tbl_state *state, const tbl_pending *pending, parka_error *err) {
    parka_status rc = conflict_check_services(t->job, state, pending, err);
    bool waits = rc == PARKA_CONFLICT;
    for (const tl_instant *other = state->timeline.at; waits && other < state->timeline.at + state->timeline.count;
         other++) {
        heartbeat_state liveness;
        if (other->completed || other->being_undone || !(tl_is(other, "clustering") || tl_is(other, "restore")))
            continue;
        TRY(heartbeat_examine(t->job->env, other->requested, &liveness, err));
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
        return conflict_compare_keys(t->job, fresh, &t->suspects, err);
    t->deferred = retain(fresh);
    return err_set(err, PARKA_CONFLICT, "another commit added keys that have not been compared yet");
}

static parka_status check_under_lock(void *self, const tbl_state *fresh, parka_error *err) {
    attempt *t = self;
    write_job *job = t->job;
    tbl_pending pending;
    TRY(read_set_check(job->options.unchanged_since, fresh, err));
    parka_status rc = conflict_check_schema(job, fresh, err);
    t->may_retry = job->schema_moved;
    if (rc) return rc;
    TRY(pending_load(fresh, &job->attempt, &pending, err));
    TRY(check_services(t, fresh, &pending, err));

    rc = conflict_check_commits(job, &t->checked->timeline, fresh, &pending, &t->suspects, err);
    if (!rc) rc = check_keys(t, fresh, err);
    if (!rc) rc = tombstones_commit(job, fresh, err);
    t->may_retry = rc == PARKA_CONFLICT && !(job->streamed && rewrites_any(job));
    if (rc || !job->settings.index.global) return rc;
    return uniqueness_note(job->table, fresh, txn_instant(job->txn), job->options.mode == PARKA_OVERWRITE,
                           &job->commit.keys_note, err);
}

static void report(const write_job *job, const tl_time *completed, parka_commit *out) {
    *out = (parka_commit){
        .num_late = job->commit.num_late, .num_deletes = job->commit.num_replaced, .num_moved = job->commit.num_moved};
    (void)snprintf(out->requested_time, sizeof out->requested_time, "%s", txn_instant(job->txn));
    (void)snprintf(out->completion_time, sizeof out->completion_time, "%s", completed->text);
    for (const tl_write_stat *stat = job->commit.stats; stat < job->commit.stats + job->commit.num_stats; stat++) {
        out->num_inserts += stat->num_inserts;
        out->num_updates += stat->num_updates;
        out->num_deletes += stat->num_deletes;
    }
}

/* The latest slices were not the latest any more, and have been cleaned or restored. */
static parka_status retry_if_outdated(attempt *t, parka_status rc) {
    t->may_retry = (rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED) && !(t->job->streamed && rewrites_any(t->job));
    return rc;
}

static parka_status follow_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    TRY(read_set_check(job->options.unchanged_since, job->state, err));
    parka_status rc = conflict_check_schema(job, job->state, err);
    if (job->schema_moved && (job->streamed || t->dropped)) rc = job_follow_schema(job, err);
    t->may_retry = rc && t->pinned && job->schema_moved; /* Its caller starts again; others stage their rows again. */
    return rc ? rc : retry_if_outdated(t, tag_all(t, err));
}

/* Reading the input may take so long that others archive or clean what the first state names. That is no conflict,
 * unless the rows were chosen from that state. */
static parka_status follow_usable_state(attempt *t, parka_error *err) {
    write_job *job = t->job;
    parka_status rc = follow_state(t, err);
    if (!t->may_retry || t->pinned || job->state != job->first_state) return rc;

    t->may_retry = false;
    t->again = true;
    job_end_attempt(job);
    TRY(tbl_state_load(job->table, false, &job->state, err));
    return follow_state(t, err);
}

static void pack_small_files(write_job *job) {
    tbl_state *now = tbl_state_latest(job->table); /* No older than the one under which the instant was requested. */
    if (now) conflict_mark_contested(job, now);
    tbl_state_release(now);
    apply_pack_small_files(job);
}

static parka_status commit(attempt *t, tl_time *out_completed, parka_error *err) {
    write_job *job = t->job;
    t->checked = retain(t->pinned ? job->first_state : job->state);
    for (;; t->unlocked_rounds++) {
        job_enter_phase(job, "committing", 0);
        TRY(job_poll(job, err));
        parka_status rc =
            txn_commit(job->txn, &t->held_lock, &job->reader, &job->commit, check_under_lock, t, out_completed, err);
        if (!t->deferred) return rc;

        tbl_state_release(t->checked);
        t->checked = t->deferred;
        t->deferred = NULL;
        TRY(retry_if_outdated(t, conflict_compare_keys(job, t->checked, &t->suspects, err)));
    }
}

static parka_status run_attempt(attempt *t, parka_commit *out, parka_error *err) {
    write_job *job = t->job;
    tl_time completed;
    TRY(follow_usable_state(t, err));
    TRY(check_services(t, job->state, &job->pending, err));
    /* Streamed files keep their instant, which is by now too old for a base file that follows another writer's. */
    if (job->streamed && t->again && rewrites_any(job)) {
        return err_set(err, PARKA_CONFLICT, "another writer deleted keys that this append adds");
    }

    if (!job->txn) TRY(job_begin_txn(job, t->held_lock, err));
    pack_small_files(job);
    TRY(retry_if_outdated(t, job_has_workers(job) ? dist_apply(job, err) : apply_write_files(job, err)));
    TRY(retry_if_outdated(t, tombstones_write(job, err)));
    TRY(commit(t, &completed, err));
    if (out) report(job, &completed, out);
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
    write_job *job = t->job;
    arena a = {.mem = job->env->mem};
    store_listing heartbeats;
    bool waited = false, recovered = false;
    parka_status rc = turn_wait(job->env, turn, &job->settings.lock, &a, &heartbeats, &waited, err);
    if (!rc && locks) rc = tbl_lock(job->env, job->settings.lock, &t->held_lock, err);
    *out_began_ms = job->env->clock->now_ms(job->env->clock);
    if (!rc)
        rc =
            recover_if_listed(job->table, &job->settings, job->first_state, t->held_lock, &heartbeats, &recovered, err);
    arena_clear(&a);
    if (rc) return rc;

    /* A write that has already acted on its first state goes on with it. */
    bool has_acted = t->pinned || job->streamed;
    if (t->again || ((recovered || waited) && !has_acted)) return tbl_state_load(job->table, false, &job->state, err);
    job->state = retain(job->first_state);
    return PARKA_OK;
}

static parka_status attempt_repeatedly(write_job *job, const text_list *dropped, write_turn *turn, bool *stale,
                                       parka_commit *out, parka_error *err) {
    util_clock *clock = job->env->clock;
    int64_t took_ms = 0, began_ms;
    tl_time idle_before = {0};
    for (uint64_t attempts = 0, conflicts = 0;; attempts++) {
        attempt t = {.job = job, .dropped = dropped, .pinned = stale, .again = attempts > 0};
        bool locks = conflicts >= CONFLICTS_BEFORE_LOCKING && took_ms < LONGEST_LOCKED_ATTEMPT_MS && !job->streamed;
        parka_status rc = begin_attempt(&t, turn, locks, &began_ms, err);
        if (!rc) rc = run_attempt(&t, out, err);
        took_ms = clock->now_ms(clock) - began_ms;
        if (t.held_lock) t.held_lock->release(t.held_lock);
        tbl_state_release(t.checked);

        conflicts = t.waits ? 0 : conflicts + 1;
        bool stays_idle = *t.idle.text && !strcmp(t.idle.text, idle_before.text);
        idle_before = t.idle;
        t.may_retry &= conflicts <= job->settings.conflict_retries && !stays_idle;
        if (stale) *stale = t.may_retry;
        if (!t.may_retry || stale) return rc;

        if (t.waits) turn_end(turn); /* Others need not wait for that service too. */
        TRY(attempt_claim_turn(job->env, conflicts, took_ms, !job->streamed, turn, err));
        if (!job->streamed) {
            txn_end(job->txn);
            job->txn = NULL;
        }
        job_end_attempt(job);
        attempt_back_off(job->env, attempts);
        TRY(job_poll(job, err));
    }
}

parka_status attempt_until_committed(write_job *job, const text_list *dropped, bool *stale, parka_commit *out,
                                     parka_error *err) {
    write_turn own = turn_borrow_from_handle(job->table);
    parka_status rc = attempt_repeatedly(job, dropped, job->turn ? job->turn : &own, stale, out, err);
    turn_end(&own);
    return rc;
}
