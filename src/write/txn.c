#include "write/txn.h"

#include <stdio.h>

#include "table/lock.h"
#include "write/folders.h"
#include "write/heartbeat.h"

#define LONGEST_CLOCK_WAIT_MS 5000

typedef enum { PENDING, COMPLETED, IN_DOUBT } txn_outcome;

typedef struct {
    const char *file, *marker;
} marked_file;

struct write_txn {
    parka_table *table;
    const tbl_env *env;
    uint64_t lock_wait_ms;
    store_claim *held_lock;
    tl_time instant;
    const char *action, *timeline_folder;
    const char *requested, *inflight; /* Keys; NULL until we may have made the file. */
    heartbeat *heartbeat;
    txn_outcome outcome;

    pthread_mutex_t lock; /* Of what follows. */
    arena a;
    buf files, stats;
};

const char *txn_instant(const write_txn *txn) { return txn->instant.text; }

/* Takes the lock, and reads the table as it is under it. */
static parka_status enter(write_txn *txn, store_claim **lock, tbl_state **fresh, parka_error *err) {
    *lock = txn->held_lock;
    if (!*lock) TRY(tbl_lock(txn->env, txn->lock_wait_ms, lock, err));
    TRY(tbl_state_load(txn->table, false, fresh, err));
    return config_check_writable(&(*fresh)->config, err);
}

static void leave(const write_txn *txn, store_claim *lock, tbl_state *fresh) {
    if (lock && lock != txn->held_lock) lock->release(lock);
    tbl_state_release(fresh);
}

/* Later than every time on the timeline, and never ahead of the clock, which is all that Spark goes by. */
static parka_status draw_time(const tbl_state *state, tl_time *out, parka_error *err) {
    util_clock *clock = state->env->clock;
    const char *latest = "";
    for (size_t i = 0; i < state->timeline.count; i++) {
        const tl_instant *instant = &state->timeline.at[i];
        if (strcmp(instant->requested, latest) > 0) latest = instant->requested;
        if (instant->completed && strcmp(instant->completed, latest) > 0) latest = instant->completed;
    }
    for (int64_t waited_us = 0;;) {
        int64_t now_ms = clock->now_ms(clock), latest_ms;
        *out = tl_time_of_epoch(now_ms, state->config.utc);
        if (strcmp(out->text, latest) > 0) return PARKA_OK;
        if (!tl_time_to_epoch(latest, state->config.utc, &latest_ms) ||
            latest_ms - now_ms + waited_us / 1000 > LONGEST_CLOCK_WAIT_MS) {
            return err_set(err, PARKA_CONFLICT,
                           "the timeline has the instant %s, but the clock says %s in %s; check the clock and the time "
                           "zone of each writer",
                           latest, out->text, state->config.utc ? "UTC" : "local time");
        }
        int64_t pause_us = MAX(latest_ms - now_ms, 0) * 1000 + 200;
        clock->sleep_us(clock, pause_us);
        waited_us += pause_us;
    }
}

static parka_status create_instant_file(write_txn *txn, const char *suffix, span body, const char **key,
                                        parka_error *err) {
    bool bare = !strcmp(txn->action, ".commit") && !strcmp(suffix, ".inflight");
    *key = arena_printf(&txn->a, "%s/%s%s%s", txn->timeline_folder, txn->instant.text, bare ? "" : txn->action, suffix);
    parka_status rc = *key ? txn->env->store->ops->create(txn->env->store, *key, body, err) : err_memory(err);
    if (rc == PARKA_EXISTS) *key = NULL;
    return rc;
}

static parka_status request(write_txn *txn, bool replaces, parka_error *err) {
    store_claim *lock = NULL;
    tbl_state *fresh = NULL;
    buf body = {.mem = txn->a.mem};
    parka_status rc;
    TRY_DONE(enter(txn, &lock, &fresh, err));
    txn->action = fresh->config.mor ? ".deltacommit" : ".commit";
    if (replaces) txn->action = ".replacecommit";
    if (!(txn->timeline_folder = arena_strdup(&txn->a, fresh->config.timeline_folder))) TRY_DONE(err_memory(err));
    if (replaces) TRY_DONE(tl_replace_request_print(body.mem, &body, err));
    TRY_DONE(draw_time(fresh, &txn->instant, err));
    TRY_DONE(heartbeat_start(txn->env, txn->instant.text, &txn->heartbeat, err));
    rc = create_instant_file(txn, ".requested", buf_span(&body), &txn->requested, err);
done:
    buf_clear(&body);
    leave(txn, lock, fresh);
    return rc;
}

parka_status txn_begin(parka_table *table, const tbl_settings *settings, bool replaces, store_claim *held_lock,
                       write_txn **out, parka_error *err) {
    mem_pool *mem = table->env.mem;
    write_txn *txn;
    TRY(MEM_NEW(mem, txn, 1, err));
    *txn = (write_txn){.table = table,
                       .env = &table->env,
                       .lock_wait_ms = settings->lock_wait_ms,
                       .held_lock = held_lock,
                       .a.mem = mem,
                       .files.mem = mem,
                       .stats.mem = mem};
    pthread_mutex_init(&txn->lock, NULL);
    parka_status rc = request(txn, replaces, err);
    if (!rc) rc = create_instant_file(txn, ".inflight", (span){0}, &txn->inflight, err);
    if (rc) txn_end(txn);
    else *out = txn;
    return rc;
}

parka_status txn_upload(write_txn *txn, const char *partition, const char *name, bool rewrites, store_upload **out,
                        parka_error *err) {
    store *s = txn->env->store;
    pthread_mutex_lock(&txn->lock);
    marked_file made = {store_join(&txn->a, partition, name), NULL};
    if (made.file)
        made.marker = arena_printf(&txn->a, ".hoodie/.temp/%s/%s.marker.%s", txn->instant.text, made.file,
                                   rewrites ? "MERGE" : "CREATE");
    bool noted = made.marker && buf_reserve(&txn->files, sizeof made);
    if (noted) BUF_PUSH(&txn->files, made);
    pthread_mutex_unlock(&txn->lock);
    if (!noted) return err_memory(err);
    TRY(s->ops->create(s, made.marker, (span){0}, err));
    return s->ops->upload(s, made.file, out, err);
}

static bool keep_text(arena *a, const char **text) { return !*text || (*text = arena_strdup(a, *text)); }

static bool keep_stat(arena *a, const tl_write_stat *from, tl_write_stat *stat) {
    *stat = *from;
    stat->log_names.at = arena_alloc(a, from->log_names.count + 1, sizeof *stat->log_names.at);
    stat->change_files = arena_alloc(a, from->num_change_files + 1, sizeof *stat->change_files);
    bool kept = stat->log_names.at && stat->change_files && keep_text(a, &stat->partition) &&
                keep_text(a, &stat->file_id) && keep_text(a, &stat->name) && keep_text(a, &stat->prev_commit) &&
                keep_text(a, &stat->base_name);
    for (size_t i = 0; kept && i < from->log_names.count; i++)
        kept = (stat->log_names.at[i] = arena_strdup(a, from->log_names.at[i]));
    for (size_t i = 0; kept && i < from->num_change_files; i++) {
        stat->change_files[i] = from->change_files[i];
        kept = keep_text(a, &stat->change_files[i].name);
    }
    return kept;
}

parka_status txn_add_stat(write_txn *txn, const tl_write_stat *stat, parka_error *err) {
    tl_write_stat copy;
    pthread_mutex_lock(&txn->lock);
    bool kept = keep_stat(&txn->a, stat, &copy) && buf_reserve(&txn->stats, sizeof copy);
    if (kept) BUF_PUSH(&txn->stats, copy);
    pthread_mutex_unlock(&txn->lock);
    return kept ? PARKA_OK : err_memory(err);
}

static parka_status check_not_rolled_back(const write_txn *txn, const tbl_state *fresh, parka_error *err) {
    const tl_instant *own = tl_find_write(&fresh->timeline, txn->instant.text);
    bool doomed = !own || own->state != TL_INFLIGHT;
    for (const tl_instant *other = own; !doomed && other < fresh->timeline.at + fresh->timeline.count; other++) {
        if (other->completed || !tl_is(other, "rollback")) continue;
        json_t *plan;
        TRY(tl_read_body(txn->env, &fresh->config, other, ".requested", &plan, err));
        doomed =
            text_equal(json_string_value(json_object_get(json_object_get(plan, "instantToRollback"), "commitTime")),
                       txn->instant.text);
        json_decref(plan);
    }
    return doomed ? err_set(err, PARKA_CONFLICT, "another writer rolled back the instant %s", txn->instant.text)
                  : PARKA_OK;
}

/* Done under the lock, so that a failed write can take its files back without hiding another writer's partition. */
static parka_status announce_partitions(write_txn *txn, const tl_commit *commit, const char **made, parka_error *err) {
    for (size_t i = 0; i < commit->num_stats; i++) {
        const char *partition = commit->stats[i].partition;
        if (!i || strcmp(partition, commit->stats[i - 1].partition) != 0)
            TRY(folder_announce(txn->env, partition, txn->instant.text, &txn->a, &made[i], err));
    }
    return PARKA_OK;
}

static parka_status publish(write_txn *txn, const char *completed, span body, parka_error *err) {
    store *s = txn->env->store;
    const char *key =
        arena_printf(&txn->a, "%s/%s_%s%s", txn->timeline_folder, txn->instant.text, completed, txn->action);
    if (!key) return err_memory(err);
    parka_status rc = s->ops->create(s, key, body, err);
    if (!rc) txn->outcome = COMPLETED;
    if (rc != PARKA_IO) return rc;
    io_input *in = NULL;
    if (s->ops->open(s, key, &in, NULL) == PARKA_NOT_FOUND) return rc;
    io_close(in);
    txn->outcome = IN_DOUBT;
    return err_wrap(err, rc, "the commit %s may have been published, so look for it on the timeline",
                    txn->instant.text);
}

parka_status txn_commit(write_txn *txn, tl_commit *commit, txn_check_fn *check, void *context, tl_time *out_completed,
                        parka_error *err) {
    store_claim *lock = NULL;
    tbl_state *fresh = NULL;
    buf body = {.mem = txn->a.mem};
    const char **made;
    parka_status rc;
    commit->stats = BUF_ITEMS(&txn->stats, tl_write_stat);
    commit->num_stats = BUF_COUNT(&txn->stats, tl_write_stat);
    sort_items(commit->stats, commit->num_stats, sizeof *commit->stats, tl_group_order);
    TRY(ARENA_NEW(&txn->a, made, commit->num_stats + 1, err));
    TRY_DONE(tl_commit_print(body.mem, commit, !strcmp(txn->action, ".replacecommit"), &body, err));
    TRY_DONE(enter(txn, &lock, &fresh, err));
    TRY_DONE(check_not_rolled_back(txn, fresh, err));
    TRY_DONE(check(context, fresh, err));
    TRY_DONE(announce_partitions(txn, commit, made, err));
    TRY_DONE(draw_time(fresh, out_completed, err));
    TRY_DONE(heartbeat_check(txn->heartbeat, err));
    TRY_DONE(lock->renew(lock, err));
    rc = publish(txn, out_completed->text, buf_span(&body), err);
done:
    for (size_t i = 0; txn->outcome == PENDING && i < commit->num_stats; i++) {
        if (made[i]) txn->env->store->ops->remove(txn->env->store, made[i], false, NULL);
    }
    buf_clear(&body);
    leave(txn, lock, fresh);
    return rc;
}

/* If a file cannot be removed, the instant and its markers stay, so that the file remains invisible and can be rolled
 * back. */
static bool undo(const write_txn *txn) {
    store *s = txn->env->store;
    const marked_file *files = BUF_ITEMS(&txn->files, marked_file);
    for (size_t i = 0; i < BUF_COUNT(&txn->files, marked_file); i++) {
        if (s->ops->remove(s, files[i].file, true, NULL)) return false;
        folder_prune_above(s, files[i].file);
    }
    if (txn->inflight && s->ops->remove(s, txn->inflight, false, NULL)) return false;
    return !txn->requested || !s->ops->remove(s, txn->requested, false, NULL);
}

void txn_end(write_txn *txn) {
    if (!txn) return;
    store *s = txn->env->store;
    const marked_file *files = BUF_ITEMS(&txn->files, marked_file);
    bool settled = txn->outcome == COMPLETED || (txn->outcome == PENDING && undo(txn));
    for (size_t i = 0; settled && i < BUF_COUNT(&txn->files, marked_file); i++) {
        s->ops->remove(s, files[i].marker, false, NULL);
        folder_prune_above(s, files[i].marker);
    }
    heartbeat_stop(txn->heartbeat);
    if (txn->outcome == PENDING) s->ops->prune(s, ".hoodie/.heartbeat");
    pthread_mutex_destroy(&txn->lock);
    buf_clear(&txn->files);
    buf_clear(&txn->stats);
    arena_clear(&txn->a);
    mem_free(txn);
}
