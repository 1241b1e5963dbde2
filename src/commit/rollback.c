#include "commit/rollback.h"

#include <stdio.h>

#include "commit/heartbeat.h"
#include "commit/markers.h"
#include "commit/metadata/update.h"
#include "commit/partition_metadata.h"
#include "commit/v6_logs.h"
#include "table/files/cache.h"
#include "table/files/tombstone_list.h"
#include "table/schema/history_files.h"
#include "table/timeline/archive/write.h"
#include "table/timeline/instant_files.h"

/* One rollback or restore that is being carried out. */
typedef struct {
    locked_table *locked;
    arena a;
    write_txn *txn;
    json_t *plan;
} undo_run;

bool rollback_discards(const tbl_config *config, const tl_instant *target, const tl_instant *instant) {
    if (!tl_action_writes(instant->action)) return false;

    /* Before version 8, later commits name their logs for a compaction as soon as it is planned. */
    bool is_old_compaction = tbl_logs_name_slices(config) && instant->action == ACTION_COMMIT && instant->commit &&
                             instant->commit->operation == OPERATION_COMPACT;
    const char *time = instant->completed && !is_old_compaction ? instant->completed : instant->requested;
    return strcmp(time, target->completed) > 0;
}

static bool is_among(text_list instants, span time) {
    char text[PARKA_INSTANT_SIZE] = "";
    const char *key = text;
    if (time.size < sizeof text) memcpy(text, time.at, time.size);
    return instants.count && bsearch(&key, instants.at, instants.count, sizeof *instants.at, text_order);
}

parka_status rollback_find_files(const tbl_state *state, text_list instants, bool by_listing, arena *a,
                                 file_listing *out, parka_error *err) {
    size_t kept = 0;
    if (!by_listing) TRY(markers_read(state->env, instants.at[0], a, out, err));
    if (by_listing || !out->count) TRY(tbl_list_files(state, NULL, true, a, out, err));

    for (size_t i = 0; i < out->count; i++) {
        listed_file file = out->at[i];
        const char *owner = NULL;
        /* A log of ours from before an upgrade has its writer in its token. */
        bool may_be_theirs = file.parts.kind == FILE_LOG && !is_among(instants, file.parts.instant) &&
                             (tbl_logs_name_slices(&state->config) ||
                              is_among(instants, span_of_text(file_name_writer(file.name).text)));
        if (may_be_theirs) TRY(v6_log_owner(state->env, &file, instants, &owner, err));
        if (owner) file.parts.instant = span_of_text(owner);
        if (is_among(instants, file.parts.instant)) out->at[kept++] = file;
    }
    out->count = kept;
    return PARKA_OK;
}

parka_status rollback_find_compacted(const tbl_state *state, const char *instant, arena *a, file_listing *out,
                                     parka_error *err) {
    size_t kept = 0;
    TRY(tbl_list_files(state, NULL, true, a, out, err));
    for (const listed_file *file = out->at; file < out->at + out->count; file++) {
        if (file->parts.kind != FILE_LOG && span_is(file->parts.instant, instant)) out->at[kept++] = *file;
    }
    out->count = kept;
    return PARKA_OK;
}

static json_t *instant_info(const locked_table *locked, const tl_instant *instant) {
    return json_pack("{ss ss}", "commitTime", instant->requested, "action",
                     tl_action_name(tl_stored_action(&locked->state->config, instant->action)));
}

/* A RollbackMetadata for those of `files` that are the named instant's. */
static json_t *rollback_record(const undo_run *undo, json_t *named, const file_listing *files) {
    const char *time = json_text_at(named, "commitTime");
    json_t *record =
        json_pack("{ss si s[s] s[O] s{}}", "startRollbackTime", txn_instant(undo->txn), "timeTakenInMillis", 0,
                  "commitsRollback", time, "instantsRollback", named, "partitionMetadata");
    json_t *partitions = json_object_get(record, "partitionMetadata");
    json_int_t count = 0;
    bool is_built = record;
    for (const listed_file *file = files->at; is_built && file < files->at + files->count; file++) {
        if (!span_is(file->parts.instant, time)) continue;
        if (!json_object_get(partitions, file->partition)) {
            json_put(partitions, file->partition,
                     json_pack("{ss s[] s{} s{}}", "partitionPath", file->partition, "failedDeleteFiles",
                               "rollbackLogFiles", "logFilesFromFailedCommit"));
        }
        is_built = json_add_to_list(json_object_get(partitions, file->partition), "successDeleteFiles",
                                    tbl_absolute_path(undo->locked->state->env, file->partition, file->name));
        count++;
    }
    return json_if_whole(record, is_built && json_put(record, "totalFilesDeleted", json_integer(count)));
}

/* Removes the instants from the timeline, latest first. With `keeps_plan` each is a compaction, which goes back to
 * requested so that it can run again. */
static parka_status remove_instants(undo_run *undo, text_list times, bool keeps_plan, parka_error *err) {
    const tbl_state *state = undo->locked->state;
    store *s = state->env->store;
    store_listing names;
    TRY(history_files_remove(state->env, times, err));
    TRY(s->ops->list(s, state->config.timeline_folder, false, &undo->a, &names, err));

    for (size_t i = times.count; i > 0; i--) {
        const char *time = times.at[i - 1];
        const char *inflight = instant_key(&state->config, time, NULL, ACTION_COMPACTION, TL_INFLIGHT, &undo->a);
        if (!inflight) return err_memory(err);
        if (tombstones_are_possible(&state->config)) TRY(tombstone_run_remove(state->env, time, err));
        if (keeps_plan) {
            TRY(s->ops->remove(s, inflight, true, err));
        } else {
            TRY(instant_remove(state, &names, &(tl_instant){.requested = time, .action = ACTION_SAVEPOINT}, err));
            TRY(instant_remove(state, &names, &(tl_instant){.requested = time, .action = ACTION_COMMIT}, err));
        }
        TRY(markers_remove(state->env, time, err));
        TRY(heartbeat_remove(state->env, time, err));
    }
    return PARKA_OK;
}

static parka_status remove_data(undo_run *undo, const file_listing *files, parka_error *err) {
    const tbl_env *env = undo->locked->state->env;
    TRY(tbl_remove_files(env, files, err));
    for (size_t i = 0; i < files->count; i++) {
        const char *key = store_join(&undo->a, files->at[i].partition, files->at[i].name);
        if (key) partition_prune_above(env->store, key);
    }
    return PARKA_OK;
}

/* Removes the data files, and takes the instants out of the metadata table. Before version 8 the files go first: a
 * log's name does not say who wrote it, so a build of the metadata table lists every log that is there. */
static parka_status remove_everywhere(undo_run *undo, text_list times, const file_listing *files, parka_error *err) {
    const tbl_config *config = &undo->locked->state->config;
    bool old_logs = config->mor && tbl_logs_name_slices(config);
    if (old_logs) TRY(remove_data(undo, files, err));
    TRY(mdt_rollback(undo->locked, times, old_logs, err));
    return old_logs ? PARKA_OK : remove_data(undo, files, err);
}

static parka_status complete(const undo_run *undo, tl_model model, json_t *record, parka_error *err) {
    parka_status rc = txn_complete(undo->txn, undo->locked->lock, model, record, err);
    json_decref(record);
    return rc;
}

static parka_status planned_files(undo_run *undo, file_listing *out, parka_error *err) {
    const json_t *requests = json_object_get(undo->plan, "RollbackRequests");
    listed_files files = {.mem = undo->a.mem};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i), *paths = json_object_get(request, "filesToBeDeleted");
        for (size_t j = 0; !rc && j < json_array_size(paths); j++) {
            rc = tbl_planned_file(json_text_at(request, "partitionPath"), json_string_value(json_array_get(paths, j)),
                                  &undo->a, &files, err);
        }
    }
    return tbl_adopt_files(&undo->a, &files, rc, out, err);
}

static parka_status run_rollback(undo_run *undo, parka_error *err) {
    json_t *named = json_object_get(undo->plan, "instantToRollback");
    const char *time = json_text_at(named, "commitTime");
    file_listing files;
    if (!time || !*time || time[text_digits(time)])
        return err_set(err, PARKA_CORRUPT, "the rollback %s names no instant", txn_instant(undo->txn));
    const tbl_state *state = undo->locked->state;
    tl_action action = tl_action_parse(span_of_text(text_or(json_text_at(named, "action"), "")));
    bool keeps_plan = action == ACTION_COMPACTION;

    /* Spark's plan for an old table lists no log to delete. */
    if (!tbl_logs_name_slices(&state->config) || !state->config.mor) TRY(planned_files(undo, &files, err));
    else if (keeps_plan) TRY(rollback_find_compacted(state, time, &undo->a, &files, err));
    else TRY(rollback_find_files(state, (text_list){1, &time}, true, &undo->a, &files, err));

    /* A damaged plan must not delete what another instant wrote. */
    for (size_t i = 0; i < files.count; i++) {
        if (span_is(files.at[i].parts.instant, time)) continue;
        return err_set(err, PARKA_CORRUPT, "the rollback of %s names %s, which is another instant's", time,
                       files.at[i].name);
    }

    TRY(remove_everywhere(undo, (text_list){1, &time}, &files, err));
    TRY(remove_instants(undo, (text_list){1, &time}, keeps_plan, err));
    return complete(undo, MODEL_ROLLBACK, rollback_record(undo, named, &files), err);
}

static json_t *restore_record(const undo_run *undo, json_t *named, const file_listing *files) {
    json_t *record = json_pack("{ss si s[] s{} sO}", "startRestoreTime", txn_instant(undo->txn), "timeTakenInMillis", 0,
                               "instantsToRollback", "hoodieRestoreMetadata", "restoreInstantInfo", named);
    bool is_built = record;
    for (size_t i = 0; is_built && i < json_array_size(named); i++) {
        const char *time = json_text_at(json_array_get(named, i), "commitTime");
        is_built = json_add_to_list(record, "instantsToRollback", json_string(time)) &&
                   json_add_to_list(json_object_get(record, "hoodieRestoreMetadata"), time,
                                    rollback_record(undo, json_array_get(named, i), files));
    }
    return json_if_whole(record, is_built);
}

/* A plan names instants that began after its target, and commits that began earlier but completed later. */
static bool may_discard(const char *target, const char *time) {
    return *time && !time[text_digits(time)] && strcmp(time, target) != 0;
}

/* The cached view may have files of the commits that go. Readers do without it while the restore is pending. */
static parka_status rewind_archive(const tbl_state *state, const char *target, text_list discarded, parka_error *err) {
    TRY(view_cache_remove(state->env, err));
    return tl_archive_rewind(state, target, discarded, err);
}

static parka_status run_restore(undo_run *undo, parka_error *err) {
    json_t *named = json_object_get(undo->plan, "instantsToRollback");
    const char *target = json_text_at(undo->plan, "savepointToRestoreTimestamp");
    text_list times = {json_array_size(named), NULL};
    file_listing files;
    TRY(ARENA_NEW(&undo->a, times.at, times.count + 1, err));
    for (size_t i = 0; i < times.count; i++) {
        times.at[i] = text_or(json_text_at(json_array_get(named, i), "commitTime"), "");
        if (target && may_discard(target, times.at[i])) continue;
        return err_set(err, PARKA_CORRUPT, "the plan of the restore %s is damaged", txn_instant(undo->txn));
    }
    sort_items(times.at, times.count, sizeof *times.at, text_order);

    TRY(rollback_find_files(undo->locked->state, times, true, &undo->a, &files, err));
    TRY(remove_everywhere(undo, times, &files, err));
    if (target) TRY(rewind_archive(undo->locked->state, target, times, err));
    TRY(remove_instants(undo, times, false, err));
    return complete(undo, MODEL_RESTORE, restore_record(undo, named, &files), err);
}

/* Carries out the plan and frees `undo`. `rc` is the result of putting the plan on the timeline. Once the plan may be
 * there, a failure leaves it for the next writer to finish, since readers already go by it. */
static parka_status finish(undo_run *undo, bool restores, parka_status rc, tl_time *out_instant, parka_error *err) {
    if (rc == PARKA_IO && undo->txn && txn_may_be_requested(undo->txn)) {
        txn_leave_behind(undo->txn, TXN_WORK_TO_RESUME);
        err_prefix(err, rc, "the %s may have taken effect, and if so the next write will finish it",
                   restores ? "restore" : "rollback");
    } else if (!rc) {
        txn_leave_behind(undo->txn, TXN_WORK_TO_RESUME);
        rc = txn_start(undo->txn, err);
        if (!rc) rc = restores ? run_restore(undo, err) : run_rollback(undo, err);
        if (rc)
            err_prefix(err, rc, "the %s has taken effect, and the next write will finish it",
                       restores ? "restore" : "rollback");
    }

    if (!rc && out_instant) (void)snprintf(out_instant->text, sizeof out_instant->text, "%s", txn_instant(undo->txn));
    txn_end(undo->txn);
    json_decref(undo->plan);
    arena_clear(&undo->a);
    return rc ? rc : locked_table_refresh(undo->locked, false, err);
}

parka_status rollback_instant(locked_table *locked, const tl_instant *instant, const file_listing *files,
                              tl_time *out_instant, parka_error *err) {
    const tbl_env *env = locked->state->env;
    undo_run undo = {locked,
                     {.mem = env->mem},
                     NULL,
                     json_pack("{so s[]}", "instantToRollback", instant_info(locked, instant), "RollbackRequests")};
    bool is_built = undo.plan;
    for (const listed_file *file = files->at; is_built && file < files->at + files->count; file++) {
        is_built = json_add_to_list(
            undo.plan, "RollbackRequests",
            json_pack("{ss ss ss s[o] s{}}", "partitionPath", file->partition, "fileId", "", "latestBaseInstant", "",
                      "filesToBeDeleted", tbl_absolute_path(env, file->partition, file->name), "logBlocksToBeDeleted"));
    }
    undo.plan = json_if_whole(undo.plan, is_built);
    return finish(&undo, false, txn_begin_with(locked, ACTION_ROLLBACK, MODEL_ROLLBACK_PLAN, undo.plan, &undo.txn, err),
                  out_instant, err);
}

parka_status rollback_restore(locked_table *locked, const tl_instant *target, tl_time *out_instant, parka_error *err) {
    const tl_timeline *timeline = &locked->state->timeline;
    undo_run undo = {locked,
                     {.mem = locked->state->env->mem},
                     NULL,
                     json_pack("{ss s[]}", "savepointToRestoreTimestamp", target->requested, "instantsToRollback")};
    bool is_built = undo.plan;
    for (size_t i = timeline->count; is_built && i > 0; i--) {
        if (rollback_discards(&locked->state->config, target, &timeline->at[i - 1]))
            is_built = json_add_to_list(undo.plan, "instantsToRollback", instant_info(locked, &timeline->at[i - 1]));
    }
    undo.plan = json_if_whole(undo.plan, is_built);
    return finish(&undo, true, txn_begin_with(locked, ACTION_RESTORE, MODEL_RESTORE_PLAN, undo.plan, &undo.txn, err),
                  out_instant, err);
}

parka_status rollback_resume(locked_table *locked, const tl_instant *pending, parka_error *err) {
    const tbl_state *state = locked->state;
    undo_run undo = {locked, {.mem = state->env->mem}, NULL, NULL};
    parka_status rc = tl_read_body(state->env, &state->config, pending, ".requested", &undo.plan, err);
    if (!rc) rc = txn_resume(locked, pending, &undo.txn, err);
    return finish(&undo, pending->action == ACTION_RESTORE, rc, NULL, err);
}

/* The writes that were rolled back. */
typedef struct {
    text_list times;
    json_t *plans; /* Their rollbacks' plans, by those times. */
} rolled_back_writes;

/* Adds the write that the rollback undid, if that is gone from the active timeline and before `until`. */
static parka_status note_rolled_back(const tbl_state *state, const tl_instant *rollback, const char *until, arena *a,
                                     rolled_back_writes *writes, parka_error *err) {
    json_t *plan = NULL;
    parka_status rc = tl_read_body(state->env, &state->config, rollback, ".requested", &plan, err);
    const char *time = text_or(json_text_at(json_object_get(plan, "instantToRollback"), "commitTime"), "");
    bool is_passed = strcmp(time, state->timeline.first_active) > 0 && strcmp(time, until) < 0;
    if (!rc && is_passed && !tl_find_write(&state->timeline, time)) {
        const char *kept = writes->times.at[writes->times.count++] = arena_strdup(a, time);
        if (!kept || !json_put(writes->plans, time, json_incref(plan))) rc = err_memory(err);
    }
    json_decref(plan);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

/* Before version 8 Spark undoes a log by adding a block that cancels it. Its metadata table goes on listing the log. */
static bool cancels_logs_of(const json_t *plan, span file_id) {
    const json_t *requests = json_object_get(plan, "RollbackRequests");
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (span_is(file_id, text_or(json_text_at(json_array_get(requests, i), "fileId"), ""))) return true;
    }
    return false;
}

/* Such a log is taken only if it is parka's, whose name tells its writer. So no log has to be read. */
static parka_status find_old_stragglers(const tbl_state *state, const rolled_back_writes *writes, arena *a,
                                        file_listing *out, parka_error *err) {
    size_t kept = 0;
    TRY(tbl_list_files(state, NULL, true, a, out, err));
    for (const listed_file *file = out->at; file < out->at + out->count; file++) {
        const json_t *plan = json_object_get(writes->plans, file_name_writer(file->name).text);
        bool is_straggler = file->parts.kind == FILE_LOG ? plan && !cancels_logs_of(plan, file->parts.file_id)
                                                         : is_among(writes->times, file->parts.instant);
        if (is_straggler) out->at[kept++] = *file;
    }
    out->count = kept;
    return PARKA_OK;
}

static parka_status remove_stragglers(const tbl_state *state, const char *until, arena *a, rolled_back_writes *writes,
                                      parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    TRY(ARENA_NEW(a, writes->times.at, timeline->count, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->file_name && instant->action == ACTION_ROLLBACK)
            TRY(note_rolled_back(state, instant, until, a, writes, err));
    }
    if (!writes->times.count) return PARKA_OK;

    file_listing files;
    sort_items(writes->times.at, writes->times.count, sizeof *writes->times.at, text_order);
    TRY(tbl_logs_name_slices(&state->config) ? find_old_stragglers(state, writes, a, &files, err)
                                             : rollback_find_files(state, writes->times, true, a, &files, err));
    return tbl_remove_files(state->env, &files, err);
}

parka_status rollback_remove_stragglers(const tbl_state *state, const char *until, arena *a, parka_error *err) {
    rolled_back_writes writes = {.plans = json_object()};
    parka_status rc = writes.plans ? remove_stragglers(state, until, a, &writes, err) : err_memory(err);
    json_decref(writes.plans);
    return rc;
}
