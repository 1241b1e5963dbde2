/* The transaction. Its state is what the timeline shows of its instant, and how it ended:
 *
 *                 txn_begin               txn_start              txn_commit, txn_complete
 *     (nothing) ------------> REQUESTED ------------> INFLIGHT ----------------------------> COMPLETED
 *                                 |                    |    |
 *                                 +----- txn_end ------+    +-- storage failed as the ------> IN DOUBT
 *                                 |                             completed file was created
 *                                 v
 *       undone, but for what txn_leave_behind keeps
 *
 * txn_resume enters at REQUESTED, for an instant that is on the timeline already. A commit that the conflict check
 * refuses stays INFLIGHT, and may be tried again. A worker's handle (txn_join) has no state on the timeline and no
 * heartbeat: it only adds files, and ends HANDED OVER or undone.
 *
 * Invariants:
 *   1. The heartbeat exists from before the instant's first file until after its last marker is gone. If anything is
 *      left unsettled, the heartbeat's file stays as a dead one, and the next writer's recovery takes over.
 *   2. A data file is begun only while the instant is inflight, and only after its marker exists. So a rollback finds
 *      every file.
 *   3. A data file is durable before its stat is added, and the commit lists exactly the stats that were added.
 *   4. The instant completes by the creation of one file, which appears whole or not at all. That happens under the
 *      lock, after the conflict check, and after the heartbeat and the lock have been renewed.
 *   5. The metadata table's deltacommit completes before the instant does, and is withdrawn before its files go.
 *   6. An instant that is COMPLETED or IN DOUBT is never undone here, because readers may have seen it. */
#include "commit/txn.h"

#include <assert.h>
#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "commit/metadata/update.h"
#include "commit/partition_metadata.h"
#include "commit/spark_wait.h"
#include "metadata/layout.h"
#include "publish/formats.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/files/tombstone_list.h"
#include "table/lease.h"
#include "table/schema/history_files.h"
#include "table/schema/spark_guard.h"
#include "table/timeline/instant_files.h"
#include "util/vec.h"

/* A file's name has a write token, which Hudi reads as three integers. */
#define FIRST_RUN_TOKEN "0-0-0"

typedef enum { OUTCOME_PENDING, OUTCOME_COMPLETED, OUTCOME_IN_DOUBT, OUTCOME_HANDED_OVER } txn_outcome;

typedef struct {
    const char *file, *marker;
} marked_file;

typedef VEC(tl_write_stat) stat_list;

struct write_txn {
    parka_table *table;
    const tbl_env *env;
    const tbl_settings *settings;
    int version; /* The table's, when the transaction began. */

    /* The instant. */
    tl_time instant;
    tl_action action;
    const char *requested_key; /* NULL unless this transaction made the requested file, and so is to remove it. */
    const char *inflight_key;
    heartbeat *heartbeat; /* NULL in a worker's handle. */
    const char *token;    /* The write token in the names of its files. */
    char own_token[16];

    /* How far it has come. */
    bool is_inflight;    /* The inflight file may exist. */
    bool has_workers;    /* Other processes add files, so `files` does not list them all. */
    bool has_tombstones; /* Its file of tombstones may exist. */
    bool has_history_file;
    tbl_state *mdt_state; /* Retained once the metadata table may have this instant. */
    mdt_update *changes;  /* For the metadata table, as of the last txn_commit. */
    txn_outcome outcome;
    txn_remains remains;

    /* What goes into the commit besides the stats. */
    checkpoint_store_update checkpoints;
    const schema_history *history;
    tl_time noted_completion; /* See find_overtaken_completion. */

    /* Only in a worker's handle. */
    txn_wanted_fn *check_wanted;
    void *check_context;

    pthread_mutex_t lock; /* Guards the members below while files are being written. */
    arena a;
    VEC(marked_file) files;         /* Every file that this process has begun. */
    stat_list stats, closing_files; /* Those that are finished. */
};

static inline bool is_worker(const write_txn *txn) { return txn->check_wanted != NULL; }

/* Whether the transaction may take more files, or be completed. */
static inline bool is_open(const write_txn *txn) {
    return txn->outcome == OUTCOME_PENDING && (txn->is_inflight || is_worker(txn));
}

const char *txn_instant(const write_txn *txn) { return txn->instant.text; }
void txn_leave_behind(write_txn *txn, txn_remains remains) { txn->remains = remains; }
void txn_set_schema_history(write_txn *txn, const schema_history *history) { txn->history = history; }
void txn_set_checkpoints(write_txn *txn, checkpoint_store_update update) { txn->checkpoints = update; }

parka_status txn_check_alive(const write_txn *txn, parka_error *err) { return heartbeat_check(txn->heartbeat, err); }

void txn_share(write_txn *txn) {
    assert(is_open(txn) && !is_worker(txn));
    txn->has_workers = true;
}

void txn_hand_over(write_txn *txn) {
    assert(is_open(txn) && is_worker(txn));
    txn->outcome = OUTCOME_HANDED_OVER;
}

const char *txn_file_name(const write_txn *txn, arena *a, file_kind kind, const char *file_id) {
    return file_name_make(a, kind, file_id, txn->instant.text, txn->token);
}

const tl_write_stat *txn_stats(const write_txn *txn, size_t *out_count) {
    *out_count = txn->stats.count;
    return txn->stats.at;
}

/* ---- Beginning ---- */

parka_status txn_join(parka_table *table, const tbl_settings *settings, int version, const char *instant,
                      const char *token, txn_wanted_fn *check, void *context, write_txn **out, parka_error *err) {
    const tbl_env *env = &table->env;
    write_txn *txn;
    TRY(MEM_NEW(env->mem, txn, 1, err));
    *txn = (write_txn){.table = table,
                       .env = env,
                       .settings = settings,
                       .token = token,
                       .check_wanted = check,
                       .check_context = context,
                       .version = version,
                       .a.mem = env->mem,
                       .files.mem = env->mem,
                       .stats.mem = env->mem,
                       .closing_files.mem = env->mem};
    pthread_mutex_init(&txn->lock, NULL);
    (void)snprintf(txn->instant.text, sizeof txn->instant.text, "%s", instant);
    *out = txn;
    return PARKA_OK;
}

static parka_status open_with_heartbeat(const locked_table *locked, const char *instant, tl_action action,
                                        write_txn **out, parka_error *err) {
    assert(locked->lock);
    const tbl_env *env = locked->state->env;
    TRY(txn_join(locked->table, locked->settings, locked->state->config.version, instant, FIRST_RUN_TOKEN, NULL, NULL,
                 out, err));
    write_txn *txn = *out;
    txn->action = action;
    txn->inflight_key = instant_key(&locked->state->config, instant, NULL, action, TL_INFLIGHT, &txn->a);
    return txn->inflight_key ? heartbeat_start(env, instant, &txn->heartbeat, err) : err_memory(err);
}

/* Draws times until one has no heartbeat. A write that failed within this millisecond has left the timeline, and may
 * still have its heartbeat. */
static parka_status start_at_a_free_time(const locked_table *locked, tl_action action, write_txn **out,
                                         parka_error *err) {
    util_clock *clock = locked->state->env->clock;
    for (;; clock->sleep_us(clock, 1000)) {
        tl_time instant;
        TRY(locked_table_new_time(locked, &instant, err));
        parka_status rc = open_with_heartbeat(locked, instant.text, action, out, err);
        if (rc != PARKA_EXISTS) return rc;
        txn_end(*out);
        *out = NULL;
    }
}

parka_status txn_begin(const locked_table *locked, tl_action action, span plan, write_txn **out, parka_error *err) {
    store *s = locked->state->env->store;
    TRY(shared_settings_update(locked->state, &locked->table->options, err));
    TRY(start_at_a_free_time(locked, action, out, err));
    write_txn *txn = *out;
    txn->requested_key = instant_key(&locked->state->config, txn->instant.text, NULL, action, TL_REQUESTED, &txn->a);
    parka_status rc = txn->requested_key ? s->ops->create(s, txn->requested_key, plan, err) : err_memory(err);
    if (rc == PARKA_EXISTS) txn->requested_key = NULL; /* The file is another engine's, so it must stay. */
    return rc;
}

bool txn_may_be_requested(const write_txn *txn) {
    store *s = txn->env->store;
    io_input *in = NULL;
    if (!txn->requested_key) return false;

    /* A request to a remote store may still land after we have looked. */
    bool is_absent = !store_is_remote(s) && s->ops->open(s, txn->requested_key, &in, NULL) == PARKA_NOT_FOUND;
    io_close(in);
    return !is_absent;
}

parka_status txn_begin_with(const locked_table *locked, tl_action action, tl_model model, const json_t *plan,
                            write_txn **out, parka_error *err) {
    buf body = {.mem = locked->state->env->mem};
    parka_status rc = tl_model_print(model, plan, &body, err);
    if (!rc) rc = txn_begin(locked, action, buf_span(&body), out, err);
    buf_clear(&body);
    return rc;
}

parka_status txn_resume(const locked_table *locked, const tl_instant *instant, write_txn **out, parka_error *err) {
    parka_status rc = open_with_heartbeat(locked, instant->requested, instant->action, out, err);
    /* If we were paused and lost the lock, another process may have completed the instant, and its files count. */
    if (!rc) rc = locked->lock->renew(locked->lock, err);

    if (*out) {
        /* The last runner may only be paused. When it wakes it deletes its files, so ours must have other names. */
        util_clock *clock = locked->state->env->clock;
        (void)snprintf((*out)->own_token, sizeof(*out)->own_token, "0-1-%u",
                       (unsigned)(clock->random(clock) % INT32_MAX));
        (*out)->token = (*out)->own_token;
        (*out)->remains = TXN_WORK_TO_RESUME;
    }
    return rc == PARKA_EXISTS ? err_set(err, PARKA_CONFLICT, "another process is running the %s %s",
                                        tl_instant_action_name(instant), instant->requested)
                              : rc;
}

/* ---- Adding files ---- */

/* A writer that was paused may have been rolled back. Once archival has passed its instant, readers would take any
 * file that it added for a committed one. */
static parka_status check_may_add_files(const write_txn *txn, parka_error *err) {
    return txn->heartbeat ? lease_confirm(txn->heartbeat, err) : PARKA_OK;
}

parka_status txn_start(write_txn *txn, parka_error *err) {
    assert(txn->heartbeat && txn->outcome == OUTCOME_PENDING);
    TRY(check_may_add_files(txn, err));

    txn->is_inflight = true;
    parka_status rc = txn->env->store->ops->create(txn->env->store, txn->inflight_key, (span){0}, err);
    return rc && rc != PARKA_EXISTS ? rc : check_may_add_files(txn, err);
}

parka_status txn_finish_upload(write_txn *txn, store_upload *upload, parka_error *err) {
    TRY(check_may_add_files(txn, err));
    return upload->finish(upload, err);
}

/* The suffix by which Hudi's markers say how a file came about. Only a log's name starts with a dot. */
static const char *marker_kind(const write_txn *txn, const char *name, bool rewrites) {
    if (tbl_version_marks_logs_as_appends(txn->version) && *name == '.') return "APPEND";
    return rewrites ? "MERGE" : "CREATE";
}

parka_status txn_upload(write_txn *txn, const char *partition, const char *name, bool rewrites, store_upload **out,
                        parka_error *err) {
    store *s = txn->env->store;
    assert(is_open(txn));

    /* The file is listed before anything is created, so that txn_end removes whatever a failure leaves. */
    pthread_mutex_lock(&txn->lock);
    marked_file made = {store_join(&txn->a, partition, name), NULL};
    if (made.file)
        made.marker = arena_printf(&txn->a, MARKERS_FOLDER "/%s/%s.marker.%s", txn->instant.text, made.file,
                                   marker_kind(txn, name, rewrites));
    bool is_listed = made.marker && VEC_RESERVE(&txn->files, 1);
    if (is_listed) VEC_PUSH(&txn->files, made);
    pthread_mutex_unlock(&txn->lock);
    if (!is_listed) return err_memory(err);

    TRY(s->ops->create(s, made.marker, (span){0}, err));
    TRY(check_may_add_files(txn, err));
    TRY(s->ops->upload(s, made.file, out, err));
    TRY(check_may_add_files(txn, err)); /* From here on, a rollback finds the file. */
    return is_worker(txn) ? txn->check_wanted(txn->check_context, err) : PARKA_OK;
}

parka_status txn_upload_tombstones(write_txn *txn, store_upload **out, parka_error *err) {
    store *s = txn->env->store;
    assert(is_open(txn) && !is_worker(txn));
    if (txn->has_tombstones) TRY(tombstone_run_remove(txn->env, txn->instant.text, err));
    txn->has_tombstones = true;
    return s->ops->upload(s, tombstone_path_of(txn->instant.text).text, out, err);
}

static bool copy_text(arena *a, const char **text) { return !*text || (*text = arena_strdup(a, *text)); }

static bool copy_stat(arena *a, const tl_write_stat *from, tl_write_stat *stat) {
    *stat = *from;
    stat->log_names.at = arena_alloc(a, from->log_names.count + 1, sizeof *stat->log_names.at);
    stat->cdc_files = arena_alloc(a, from->num_cdc_files + 1, sizeof *stat->cdc_files);

    bool copied = stat->log_names.at && stat->cdc_files && copy_text(a, &stat->partition) &&
                  copy_text(a, &stat->file_id) && copy_text(a, &stat->name) && copy_text(a, &stat->prev_commit) &&
                  copy_text(a, &stat->base_name);
    for (size_t i = 0; copied && i < from->log_names.count; i++)
        copied = (stat->log_names.at[i] = arena_strdup(a, from->log_names.at[i]));
    for (size_t i = 0; copied && i < from->num_cdc_files; i++) {
        stat->cdc_files[i] = from->cdc_files[i];
        copied = copy_text(a, &stat->cdc_files[i].name);
    }
    return copied;
}

parka_status txn_add_stat(write_txn *txn, const tl_write_stat *stat, parka_error *err) {
    assert(is_open(txn));
    tl_write_stat copy;
    stat_list *stats = file_name_is_closing(stat->name) ? &txn->closing_files : &txn->stats;
    pthread_mutex_lock(&txn->lock);
    bool copied = copy_stat(&txn->a, stat, &copy) && VEC_RESERVE(stats, 1);
    if (copied) VEC_PUSH(stats, copy);
    pthread_mutex_unlock(&txn->lock);
    return copied ? PARKA_OK : err_memory(err);
}

parka_status txn_remove_closing_files(write_txn *txn, parka_error *err) {
    store *s = txn->env->store;
    assert(is_open(txn) && !is_worker(txn));
    VEC_RESET(&txn->closing_files);
    for (size_t i = txn->files.count; i-- > 0;) {
        marked_file made = txn->files.at[i];
        if (!file_name_is_closing(text_or(strrchr(made.file, '/'), made.file))) continue;
        TRY(s->ops->remove(s, made.file, true, err));
        TRY(s->ops->remove(s, made.marker, false, err));
        txn->files.at[i] = txn->files.at[--txn->files.count];
    }
    return PARKA_OK;
}

/* ---- Completing ---- */

static parka_status check_not_rolled_back(const write_txn *txn, const tbl_state *fresh, parka_error *err) {
    const tl_instant *own = tl_find_write(&fresh->timeline, txn->instant.text);
    if (own && own->state == TL_INFLIGHT && !own->being_undone) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "another writer rolled back the instant %s", txn->instant.text);
}

static void remember_mdt_state(write_txn *txn, tbl_state *state) {
    if (txn->mdt_state || !mdt_listed(&state->config)) return;
    txn->mdt_state = tbl_state_retain(state);
}

/* Creates the completed file, whose contents are `body`. This is the step that makes the instant count. */
static parka_status publish(write_txn *txn, const locked_table *locked, span body, tl_time *out_completed,
                            parka_error *err) {
    store *s = txn->env->store;
    assert(locked->lock && is_open(txn) && !is_worker(txn));
    if (locked->state->config.version != txn->version)
        return err_set(err, PARKA_CONFLICT, "another writer changed the table's version meanwhile");

    *out_completed = *txn->noted_completion.text ? txn->noted_completion : txn->instant;
    if (tbl_has_completion_times(&locked->state->config)) TRY(locked_table_new_time(locked, out_completed, err));
    /* A remote table gets its cached view with its first commit, so that no query has to list its partitions. */
    if (store_is_remote(s) && tl_action_writes(txn->action) && !tl_latest_write(&locked->state->timeline, TL_NOW))
        view_cache_begin(locked->state, txn->instant.text, out_completed->text);

    /* The last checks that nobody has got in: another engine without the lock, or a writer that took us for dead. */
    if (tl_action_writes(txn->action)) TRY(spark_wait_confirm(locked, err));
    TRY(heartbeat_check(txn->heartbeat, err));
    TRY(locked->lock->renew(locked->lock, err));

    const char *key =
        instant_key(&locked->state->config, txn->instant.text, out_completed->text, txn->action, TL_COMPLETED, &txn->a);
    if (!key) return err_memory(err);
    parka_status rc = s->ops->create(s, key, body, err);
    if (!rc) txn->outcome = OUTCOME_COMPLETED;

    /* After these failures the file may exist all the same. Only this instant's writer uses the name, so even
     * PARKA_EXISTS may come from our own request, sent twice. */
    if (rc != PARKA_IO && rc != PARKA_EXISTS && rc != PARKA_NOT_FOUND) return rc;
    io_input *in = NULL;
    /* A request to a remote store may land after we have looked. */
    if (!store_is_remote(s) && s->ops->open(s, key, &in, NULL) == PARKA_NOT_FOUND) return rc;
    io_close(in);
    txn->outcome = OUTCOME_IN_DOUBT;
    /* Only a write is reported as in doubt. A clean or a rollback took effect with its plan. It may also be part of the
     * recovery that precedes a write, whose caller would then wrongly think that its own rows might be stored. */
    return tl_action_writes(txn->action) ? err_in_doubt(err, txn->instant.text) : rc;
}

static parka_status store_schema_history(write_txn *txn, const locked_table *locked, tl_commit *commit,
                                         parka_error *err) {
    tl_time now;
    TRY(locked_table_new_time(locked, &now, err));
    TRY(spark_guard_apply(locked->state, txn->history, &txn->a, &commit->schema, err));
    txn->has_history_file = true;
    return history_files_store(locked->state, txn->history, txn->instant.text, now.text, &txn->a,
                               &commit->schema_with_ids, err);
}

/* Before version 8 the name of a commit's file has only its requested time. If that would order the commit before
 * `latest`, the commit that completed last, this gives a completion time to note inside the commit. Otherwise it gives
 * NULL. */
static const char *find_overtaken_completion(write_txn *txn, const tbl_config *config, const tl_instant *latest) {
    int64_t latest_ms;
    txn->noted_completion = (tl_time){""};
    bool is_overtaken =
        latest && !tbl_has_completion_times(config) && strcmp(latest->completed, txn->instant.text) >= 0;
    if (!is_overtaken || !tl_time_to_epoch(latest->completed, TL_UTC, &latest_ms)) return NULL;
    txn->noted_completion = tl_time_of_epoch(latest_ms + 1, TL_UTC);
    return txn->noted_completion.text;
}

parka_status txn_commit(write_txn *txn, store_lease **held_lock, const read_context *basis, tl_commit *commit,
                        txn_check_fn *check, void *context, tl_time *out_completed, parka_error *err) {
    assert(is_open(txn) && !is_worker(txn));
    mdt_update_free(txn->changes);
    txn->changes = NULL;

    /* Before the lock, do all that reads data files or sorts keys. */
    commit->stats = txn->stats.at;
    commit->num_stats = txn->stats.count;
    sort_items(commit->stats, commit->num_stats, sizeof *commit->stats, tl_file_group_order);
    commit->closing_files = txn->closing_files.at;
    commit->num_closing_files = txn->closing_files.count;
    sort_items(commit->closing_files, commit->num_closing_files, sizeof *commit->closing_files, tl_file_group_order);
    TRY(mdt_update_new(basis, txn->settings, txn->instant.text, commit, &txn->changes, err));
    TRY(mdt_update_prepare(txn->changes, txn->table, err));
    return txn_commit_again(txn, held_lock, commit, check, context, out_completed, err);
}

parka_status txn_commit_again(write_txn *txn, store_lease **held_lock, tl_commit *commit, txn_check_fn *check,
                              void *context, tl_time *out_completed, parka_error *err) {
    locked_table locked = {0};
    buf body = {.mem = txn->a.mem};
    const char **made; /* For each stat, the partition's metadata file if this call created it. */
    parka_status rc;
    assert(is_open(txn) && txn->changes && commit->num_stats == txn->stats.count);
    TRY(ARENA_NEW(&txn->a, made, commit->num_stats + 1, err));

    /* Take the lock, read the table again, and check that the commit is still right. */
    TRY_DONE(spark_wait_enter(txn->table, txn->settings, commit, held_lock, &locked, err));
    TRY_DONE(check_not_rolled_back(txn, locked.state, err));
    TRY_DONE(pub_check_commit(locked.state, commit, err));
    TRY_DONE(checkpoint_store_notes(txn->table, locked.state, txn->instant.text, &txn->checkpoints, &txn->a,
                                    &commit->checkpoint_notes, err));
    if (check) TRY_DONE(check(context, locked.state, err));

    /* Fill in what depends on the commits before this one. */
    if (!commit->tombstones)
        TRY_DONE(tombstone_list_carry(txn->table, locked.state, &txn->a, &commit->tombstones, err));
    if (txn->history) TRY_DONE(store_schema_history(txn, &locked, commit, err));
    const tl_instant *latest = tl_latest_write(&locked.state->timeline, TL_NOW);
    commit->follows = latest ? latest->file_name : NULL;
    /* A writer with a fast clock can leave commits that are dated in the future. The commit that `parka repair` makes
     * must be ordered before those, so that it can discard them. */
    commit->completed =
        find_overtaken_completion(txn, &locked.state->config, txn->settings->passes_over_future ? NULL : latest);
    TRY_DONE(tl_commit_print(commit, txn->action == ACTION_REPLACE_COMMIT || txn->action == ACTION_CLUSTERING,
                             tbl_has_avro_commits(&locked.state->config), &body, err));

    /* Write what a reader of the commit will need, and then the commit itself. */
    TRY_DONE(partition_metadata_write(txn->env, commit, txn->instant.text, &txn->a, made, err));
    remember_mdt_state(txn, locked.state);
    TRY_DONE(mdt_update_publish(txn->changes, &locked, err));
    rc = publish(txn, &locked, buf_span(&body), out_completed, err);
done:
    commit->follows = NULL; /* It points into the locked table's state. */
    commit->tombstones = NULL;
    for (size_t i = 0; txn->outcome == OUTCOME_PENDING && i < commit->num_stats; i++) {
        if (made[i]) txn->env->store->ops->remove(txn->env->store, made[i], false, NULL);
    }
    buf_clear(&body);
    locked_table_leave(&locked);
    return rc;
}

parka_status txn_complete(write_txn *txn, store_lease *held_lock, tl_model model, const json_t *record,
                          parka_error *err) {
    locked_table locked = {0};
    buf body = {.mem = txn->a.mem};
    tl_time completed;
    parka_status rc = tl_model_print(model, record, &body, err);
    if (!rc && model == MODEL_CLEAN && !held_lock)
        rc = spark_wait_enter(txn->table, txn->settings, NULL, &held_lock, &locked, err);
    else if (!rc) rc = locked_table_enter(txn->table, txn->settings, held_lock, &locked, err);
    if (!rc && model == MODEL_CLEAN) {
        remember_mdt_state(txn, locked.state);
        rc = mdt_update_publish_clean(&locked, txn->instant.text, record, err);
    }

    if (!rc) rc = publish(txn, &locked, buf_span(&body), &completed, err);
    buf_clear(&body);
    locked_table_leave(&locked);
    return rc;
}

/* ---- Ending ---- */

/* Removes the files that workers wrote, which only the markers name. */
static bool remove_marked_files(const write_txn *txn) {
    arena a = {.mem = txn->a.mem};
    file_listing files;
    bool undone =
        !markers_read(txn->env, txn->instant.text, &a, &files, NULL) && !tbl_remove_files(txn->env, &files, NULL);
    for (size_t i = 0; undone && i < files.count; i++) {
        if (i && !strcmp(files.at[i - 1].partition, files.at[i].partition)) continue;
        const char *key = store_join(&a, files.at[i].partition, files.at[i].name);
        if (key) partition_prune_above(txn->env->store, key);
    }
    arena_clear(&a);
    return undone;
}

static parka_status remove_file(void *self, size_t index, parka_error *err) {
    const write_txn *txn = self;
    const char *key = txn->files.at[index].file;
    TRY(txn->env->store->ops->remove(txn->env->store, key, true, err));
    partition_prune_above(txn->env->store, key);
    return PARKA_OK;
}

static parka_status remove_marker(void *self, size_t index, parka_error *err) {
    const write_txn *txn = self;
    const char *key = txn->files.at[index].marker;
    parka_status rc = txn->env->store->ops->remove(txn->env->store, key, false, err);
    partition_prune_above(txn->env->store, key);
    return rc;
}

/* Takes back a pending instant, in the opposite order to that in which it was made. Gives false at the first step that
 * fails. The instant and its markers then stay, so that its files remain invisible until recovery rolls it back. */
static bool undo(write_txn *txn) {
    store *s = txn->env->store;
    const char *instant = txn->instant.text;
    assert(txn->outcome == OUTCOME_PENDING);

    /* After a stall another process may have resumed the plan. Then only our own data files are ours to remove. */
    bool is_resumable = txn->heartbeat && (!tl_action_writes(txn->action) || txn->action == ACTION_COMPACTION);
    bool may_be_resumed = is_resumable && txn_check_alive(txn, NULL) == PARKA_CONFLICT;

    if (!may_be_resumed && txn->mdt_state && mdt_update_withdraw(txn->mdt_state, txn->instant.text, NULL)) return false;
    if (store_for(s, txn->files.count, remove_file, txn, NULL) || may_be_resumed) return false;
    if (txn->has_tombstones && tombstone_run_remove(txn->env, txn->instant.text, NULL)) return false;
    if (txn->has_history_file && history_files_remove(txn->env, (text_list){1, &instant}, NULL)) return false;
    if (txn->has_workers && !remove_marked_files(txn)) return false;
    if (txn->is_inflight && s->ops->remove(s, txn->inflight_key, true, NULL)) return false;
    bool keeps_plan = txn->remains != TXN_NOTHING || !txn->requested_key;
    return keeps_plan || !s->ops->remove(s, txn->requested_key, true, NULL);
}

void txn_end(write_txn *txn) {
    if (!txn) return;
    store *s = txn->env->store;

    /* An instant is settled once every file of it is either committed or gone. Only then may its markers go. */
    bool settled = txn->outcome == OUTCOME_COMPLETED || (txn->outcome == OUTCOME_PENDING && undo(txn));
    if (settled) settled = !store_for(s, txn->files.count, remove_marker, txn, NULL);
    if (settled && txn->has_workers) {
        settled =
            !(txn->outcome == OUTCOME_COMPLETED ? markers_forget : markers_remove)(txn->env, txn->instant.text, NULL);
        s->ops->prune(s, MARKERS_FOLDER);
    }

    bool needs_recovery = !settled || (txn->outcome == OUTCOME_PENDING && txn->remains == TXN_WORK_TO_RESUME);
    heartbeat_stop(txn->heartbeat, needs_recovery);
    if (txn->outcome == OUTCOME_PENDING) s->ops->prune(s, HEARTBEAT_FOLDER);

    mdt_update_free(txn->changes);
    tbl_state_release(txn->mdt_state);
    pthread_mutex_destroy(&txn->lock);
    VEC_CLEAR(&txn->files);
    VEC_CLEAR(&txn->stats);
    VEC_CLEAR(&txn->closing_files);
    arena_clear(&txn->a);
    mem_free(txn);
}
