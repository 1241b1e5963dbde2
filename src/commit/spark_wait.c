#include "commit/spark_wait.h"

#include "commit/heartbeat.h"
#include "index/bucket.h"
#include "metadata/layout.h"
#include "table/config/shared_settings.h"

#define PAUSE_US 50000
#define REMOTE_PAUSE_US 500000

/* Where FileSystemBasedLockProvider keeps its file when Flink sets it up, and where it does if it is forced onto S3.
 * Flink lets the lock expire after a minute. */
#define FLINK_LOCK ".hoodie/.aux/lock"
#define FILE_LOCK_ON_S3 ".hoodie/lock"
#define FOREIGN_LOCK_LIFE_MS 120000

/* Why a commit has to wait for another engine. */
typedef enum {
    NO_OBSTACLE,
    NO_HEARTBEAT,   /* It may be alive or dead. */
    LOCATING_KEYS,  /* It has not yet said what it will write. */
    SAME_DATA,      /* It writes our file groups, or may add our keys. */
    NO_SHARED_LOCK, /* It would change the metadata table without our lock. */
    NON_BLOCKING,   /* It looks for no conflict. */
    FOREIGN_LOCK,
} obstacle_kind;

typedef struct {
    obstacle_kind kind;
    char name[PARKA_INSTANT_SIZE]; /* An instant, or the key of a lock. */
} obstacle;

static obstacle obstacle_of(obstacle_kind kind, const char *name) {
    obstacle found = {.kind = kind};
    *stpncpy(found.name, name, sizeof found.name - 1) = 0;
    return found;
}

static bool is_pending_write(const tl_instant *instant) {
    return !instant->completed && !instant->being_undone && tl_changes_rows(instant);
}

static bool is_foreign_write(const tl_instant *instant) {
    return instant->commit && !instant->commit->by_parka && tl_changes_rows(instant);
}

/* ---- What the table shows of its other writers ---- */

static bool writes_file_group(const tl_commit *commit, const tl_file_group_id *id) {
    return commit->num_stats &&
           bsearch(id, commit->stats, commit->num_stats, sizeof *commit->stats, tl_file_group_order);
}

/* Whether the table's writers use Hudi's non-blocking concurrency. Its signs are a bucket's fixed file id, or two
 * writes that ran at once on one file group and both committed. */
static bool shows_non_blocking(const tl_timeline *timeline) {
    const tl_instant *end = timeline->at + timeline->count;
    for (const tl_instant *first = timeline->at; first < end; first++) {
        for (size_t i = 0; is_foreign_write(first) && i < first->commit->num_stats; i++) {
            const tl_write_stat *stat = &first->commit->stats[i];
            if (text_ends(stat->file_id, BUCKET_FIXED_ID_ENDING)) return true;

            tl_file_group_id id = {stat->partition, stat->file_id};
            for (const tl_instant *later = first + 1; later < end && strcmp(later->requested, first->completed) < 0;
                 later++) {
                if (is_foreign_write(later) && writes_file_group(later->commit, &id)) return true;
            }
        }
    }
    return false;
}

static bool has_foreign_write(const tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (is_foreign_write(&timeline->at[i])) return true;
    }
    return false;
}

static parka_status find_foreign_lock(const tbl_state *state, obstacle *out, parka_error *err) {
    static const char *const keys[] = {FLINK_LOCK, FILE_LOCK_ON_S3};
    store *s = state->env->store;
    if (store_is_remote(s) && !has_foreign_write(&state->timeline)) return PARKA_OK; /* A look costs a round trip. */

    for (size_t i = 0; i < (store_is_remote(s) ? COUNT_OF(keys) : 1); i++) {
        lease_status lock;
        TRY(s->ops->examine_lease(s, keys[i], &lock, err));
        int64_t age_ms = state->env->clock->now_ms(state->env->clock) - lock.renewed_ms;
        if (lock.owner != LEASE_ABSENT && age_ms < FOREIGN_LOCK_LIFE_MS) *out = obstacle_of(FOREIGN_LOCK, keys[i]);
    }
    return PARKA_OK;
}

/* ---- Whether two writes could meet ---- */

/* New rows may go into any small file of their partition, and their keys may be ones that we add too. */
static bool meets_new_rows(const tl_commit *ours, const char *partition, bool keys_are_global) {
    for (const tl_write_stat *stat = ours->stats; stat < ours->stats + ours->num_stats; stat++) {
        bool adds_keys = stat->num_inserts && !ours->moves_rows_only;
        if (text_equal(stat->partition, partition) || (adds_keys && keys_are_global)) return true;
    }
    return false;
}

/* `theirs` is the body of an inflight file, in which Spark lists the file groups that it will write and counts each
 * partition's new rows. A bulk insert lists nothing, and writes only new file groups. */
static bool could_meet(const tl_commit *ours, json_t *theirs, bool keys_are_global) {
    if (ours->operation == OPERATION_ALTER_SCHEMA) return true; /* Their commit would bring the old columns back. */
    bool overwrites = !ours->moves_rows_only && (ours->replaced.count || tl_operation_overwrites(ours->operation));
    const char *partition;
    json_t *stats;
    json_object_foreach(json_object_get(theirs, "partitionToWriteStats"), partition, stats) {
        if (overwrites) return true;
        for (size_t i = 0; i < json_array_size(stats); i++) {
            const json_t *stat = json_array_get(stats, i);
            tl_file_group_id id = {partition, text_or(json_string_value(json_object_get(stat, "fileId")), "")};
            if (writes_file_group(ours, &id) || tl_file_groups_have(&ours->replaced, id.partition, id.file_id))
                return true;
            if (tl_file_groups_have(&ours->retired, id.partition, id.file_id)) return true;

            bool has_new_rows = json_integer_value(json_object_get(stat, "numInserts")) > 0;
            if (has_new_rows && meets_new_rows(ours, partition, keys_are_global)) return true;
        }
    }
    return false;
}

static parka_status meets_inflight(const tbl_state *state, const tl_instant *other, const tl_commit *ours,
                                   bool keys_are_global, bool *out, parka_error *err) {
    json_t *theirs = NULL;
    *out = true;
    if (other->action == ACTION_REPLACE_COMMIT) return PARKA_OK; /* It does not say what it will replace. */

    /* The file may be half written, or gone since the listing. */
    parka_status rc = tl_read_body(state->env, &state->config, other, NULL, &theirs, err);
    if (!rc) *out = could_meet(ours, theirs, keys_are_global);
    json_decref(theirs);
    return rc == PARKA_CORRUPT || rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

/* ---- Obstacles ---- */

typedef struct {
    const tl_commit *commit; /* NULL for a clean or a restore. */
    bool keys_are_global;
    bool is_restore;
    bool passes_logs; /* Under non-blocking concurrency: it stays right whatever logs are committed after it. */
} own_work;

static parka_status obstacle_from_write(const tbl_state *state, const tl_instant *other, const own_work *ours,
                                        obstacle_kind *out, parka_error *err) {
    heartbeat_state liveness;
    bool is_foreign = false, overlaps;
    TRY(heartbeat_examine(state->env, other->requested, &liveness, err));
    if (liveness == HEARTBEAT_ALIVE) TRY(heartbeat_beats_elsewhere(state->env, other->requested, &is_foreign, err));
    if (liveness == HEARTBEAT_ALIVE && !is_foreign) /* Its heartbeat may have gone between the two looks. */
        TRY(heartbeat_examine(state->env, other->requested, &liveness, err));
    *out = liveness == HEARTBEAT_NONE ? NO_HEARTBEAT : NO_OBSTACLE;
    if (!is_foreign || ours->is_restore) return PARKA_OK;

    /* Every commit changes the metadata table, so there any two writes meet. */
    bool shares_lock = shared_settings_have_lock(state);
    if (!shares_lock && mdt_listed(&state->config)) *out = NO_SHARED_LOCK;
    if (*out || !ours->commit) return PARKA_OK;
    if (shares_lock && ours->passes_logs && other->action == ACTION_DELTA_COMMIT) return PARKA_OK;

    if (!shares_lock && shows_non_blocking(&state->timeline)) *out = NON_BLOCKING;
    else if (other->state == TL_REQUESTED) *out = LOCATING_KEYS;
    if (*out) return PARKA_OK;

    TRY(meets_inflight(state, other, ours->commit, ours->keys_are_global, &overlaps, err));
    if (overlaps) *out = SAME_DATA;
    return PARKA_OK;
}

/* A write that has no heartbeat comes before the other obstacles, since it alone may never end. */
static parka_status find_obstacle(const tbl_state *state, const own_work *ours, obstacle *out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = (obstacle){NO_OBSTACLE};
    if (!ours->commit && !ours->is_restore && !mdt_listed(&state->config)) return PARKA_OK;

    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        obstacle_kind kind = NO_OBSTACLE;
        if (is_pending_write(other)) TRY(obstacle_from_write(state, other, ours, &kind, err));
        if (kind) *out = obstacle_of(kind, other->requested);
        if (kind == NO_HEARTBEAT) break;
    }
    return out->kind ? PARKA_OK : find_foreign_lock(state, out, err);
}

static parka_status look_again(parka_table *table, const own_work *ours, obstacle *out, parka_error *err) {
    tbl_state *state;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = find_obstacle(state, ours, out, err);
    tbl_state_release(state);
    return rc;
}

static parka_status give_up_on_silent(const tbl_env *env, const char *instant, unsigned long long waited_ms,
                                      parka_error *err) {
    arena a = {.mem = env->mem};
    err_describe(
        err, PARKA_CONFLICT,
        "another engine's write %s is pending and has no heartbeat, so it may be running without a lock, and a "
        "commit beside it could lose either write. parka waited %llu ms, and committed nothing. If that writer "
        "is running, try again when it has finished, or raise " OPTION_LOCK_WAIT
        ". If it has died, run `parka rollback %s %s --pending`",
        instant, waited_ms, text_or(text_shell_word(&a, env->store->uri), "TABLE"), instant);
    arena_clear(&a);
    return PARKA_CONFLICT;
}

static parka_status give_up(const tbl_env *env, const obstacle *in_way, uint64_t wait_ms, parka_error *err) {
    static const char *const reasons[] = {
        [LOCATING_KEYS] = "it has not yet said which files it will change",
        [SAME_DATA] = "it changes the same file groups, or may add the same keys",
        [NO_SHARED_LOCK] = "the table does not say that it takes the lock that parka takes",
        [NON_BLOCKING] = "the table shows non-blocking concurrency, in which writers look for no conflict",
    };
    unsigned long long waited = wait_ms;
    if (in_way->kind == FOREIGN_LOCK) {
        return err_set(err, PARKA_CONFLICT,
                       "another engine has held a lock that parka does not share, %s/%s, for %llu ms, and nothing was "
                       "committed; try again when it has finished",
                       env->store->uri, in_way->name, waited);
    }
    if (in_way->kind == NO_HEARTBEAT) return give_up_on_silent(env, in_way->name, waited, err);

    return err_set(err, PARKA_CONFLICT,
                   "another engine's write %s is under way, and %s. parka waited %llu ms, and committed nothing; try "
                   "again when that write has finished, or raise " OPTION_LOCK_WAIT,
                   in_way->name, reasons[in_way->kind], waited);
}

/* A write whose heartbeat is alive will end, so it is waited for unless the user has set a limit. Even with no time to
 * wait, we look a second time: a failed write of parka's removes its instant and its heartbeat without the lock. */
static parka_status wait_unlocked(parka_table *table, const tbl_settings *settings, const own_work *ours,
                                  uint64_t *waited_ms, parka_error *err) {
    const wait_policy *policy = &settings->lock;
    util_clock *clock = table->env.clock;
    int64_t pause_us = store_is_remote(table->env.store) ? REMOTE_PAUSE_US : PAUSE_US;
    progress_meter progress = wait_policy_progress(policy, "the wait for another engine's write was cancelled");
    for (;;) {
        obstacle in_way;
        int64_t began_ms = clock->now_ms(clock);
        TRY(look_again(table, ours, &in_way, err));
        if (!in_way.kind) return PARKA_OK;

        bool is_limited = in_way.kind == NO_HEARTBEAT || in_way.kind == FOREIGN_LOCK || settings->lock_wait_is_given;
        if (settings->never_waits_for_others || (is_limited && *waited_ms >= policy->wait_ms))
            return give_up(&table->env, &in_way, *waited_ms, err);
        TRY(progress_poll_now(&progress, err));

        clock->sleep_us(clock, pause_us);
        if (is_limited) *waited_ms += (uint64_t)MAX(clock->now_ms(clock) - began_ms, pause_us / 1000);
    }
}

/* Takes the lock and looks for an obstacle. While there is one, it waits without the lock and then starts again. */
static parka_status enter(parka_table *table, const tbl_settings *settings, own_work ours, store_lease **held_lock,
                          locked_table *out, parka_error *err) {
    for (uint64_t waited_ms = 0;;) {
        obstacle in_way;
        TRY(locked_table_enter(table, settings, *held_lock, out, err));
        TRY(find_obstacle(out->state, &ours, &in_way, err));
        if (!in_way.kind) return PARKA_OK;

        out->borrowed = false; /* The other writer may need the lock, so even the caller's is released. */
        *held_lock = NULL;
        locked_table_leave(out);
        TRY(wait_unlocked(table, settings, &ours, &waited_ms, err));
    }
}

parka_status spark_wait_enter(parka_table *table, const tbl_settings *settings, const tl_commit *commit,
                              store_lease **held_lock, locked_table *out, parka_error *err) {
    own_work ours = {.commit = commit, .keys_are_global = settings->index.global};
    ours.passes_logs =
        settings->non_blocking && commit && (commit->merges_in_any_order || tl_operation_compacts(commit->operation));
    return enter(table, settings, ours, held_lock, out, err);
}

parka_status spark_wait_enter_to_restore(parka_table *table, const tbl_settings *settings, locked_table *out,
                                         parka_error *err) {
    store_lease *no_lock = NULL;
    return enter(table, settings, (own_work){.is_restore = true}, &no_lock, out, err);
}

static const tl_instant *find_newcomer(const tl_timeline *seen, const tl_timeline *now) {
    for (const tl_instant *other = now->at; other < now->at + now->count; other++) {
        if (tl_action_writes(other->action) && !tl_find_write(seen, other->requested)) return other;
    }
    return NULL;
}

parka_status spark_wait_confirm(const locked_table *locked, parka_error *err) {
    const tbl_state *state = locked->state;
    if (shared_settings_have_lock(state)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tl_timeline now;
    parka_status rc = tl_list(state->env, &state->config, &a, &now, err);
    const tl_instant *newcomer = rc ? NULL : find_newcomer(&state->timeline, &now);
    if (newcomer) {
        rc = err_set(err, PARKA_CONFLICT, "another engine began the %s %s without taking the table's lock",
                     tl_instant_action_name(newcomer), newcomer->requested);
    }
    arena_clear(&a);
    return rc;
}

parka_status spark_wait_blocks_all(parka_table *table, bool *out, parka_error *err) {
    obstacle in_way;
    TRY(look_again(table, &(own_work){.commit = &(tl_commit){.operation = OPERATION_NONE}}, &in_way, err));
    *out = in_way.kind != NO_OBSTACLE;
    return PARKA_OK;
}
