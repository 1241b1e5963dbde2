#include "service/retain/clean.h"
#include "publish/publish.h"

#include "commit/heartbeat.h"
#include "index/key_cache.h"
#include "service/retain/orphans.h"
#include "service/retain/retention.h"
#include "table/timeline/archive/log_files.h"

#define FILES_PER_POLL 256
/* Under a policy of hours, an automatic clean runs at most this many times in the period that is retained. */
#define RETENTION_PARTS 100

typedef struct {
    arena a;
    json_t *plan;
    file_listing files;
    write_txn *txn;
} clean_job;

static bool name_earliest(const tbl_state *state, const char *time, json_t *plan) {
    return json_put(plan, "earliestInstantToRetain",
                    json_pack("{ss ss ss}", "timestamp", time, "action",
                              tl_action_name(state->config.mor ? ACTION_DELTA_COMMIT : ACTION_COMMIT), "state",
                              "COMPLETED"));
}

static json_t *make_plan(const tbl_state *state, clean_policy policy, const char *horizon, const file_listing *files) {
    const tl_instant *latest = tl_latest_write(&state->timeline, TL_NOW);
    json_t *plan = json_pack("{ss ss s{} s{} s[] s{}}", "lastCompletedCommitTimestamp", latest ? latest->requested : "",
                             "policy", options_policy_name(policy), "filesToBeDeletedPerPartition",
                             "filePathsToBeDeletedPerPartition", "partitionsToBeDeleted", "extraMetadata");
    bool ok = plan;

    if (latest && strcmp(latest->requested, horizon) < 0)
        horizon = latest->requested; /* Spark reads nothing before it. */
    if (ok && policy != KEEP_VERSIONS) ok = name_earliest(state, horizon, plan);
    for (const listed_file *file = files->at; ok && file < files->at + files->count; file++) {
        ok = json_add_to_list(json_object_get(plan, "filePathsToBeDeletedPerPartition"), file->partition,
                              json_pack("{so sb}", "filePath",
                                        tbl_absolute_path(state->env, file->partition, file->name),
                                        "isBootstrapBaseFile", false));
    }
    return json_if_whole(plan, ok);
}

/* Makes the body of the completed clean. */
static json_t *make_record(const clean_job *clean) {
    const char *policy = text_or(json_text_at(clean->plan, "policy"), "");
    json_t *record = json_pack(
        "{ss si sI ss ss s{} s{}}", "startCleanTime", txn_instant(clean->txn), "timeTakenInMillis", 0,
        "totalFilesDeleted", (json_int_t)clean->files.count, "earliestCommitToRetain",
        text_or(json_text_at(json_object_get(clean->plan, "earliestInstantToRetain"), "timestamp"), ""),
        "lastCompletedCommitTimestamp", text_or(json_text_at(clean->plan, "lastCompletedCommitTimestamp"), ""),
        "partitionMetadata", "extraMetadata");
    json_t *partitions = json_object_get(record, "partitionMetadata");
    bool ok = record;
    for (const listed_file *file = clean->files.at; ok && file < clean->files.at + clean->files.count; file++) {
        if (!json_object_get(partitions, file->partition)) {
            json_put(partitions, file->partition,
                     json_pack("{ss ss s[] sb}", "partitionPath", file->partition, "policy", policy,
                               "failedDeleteFiles", "isPartitionDeleted", false));
        }
        json_t *partition = json_object_get(partitions, file->partition);
        ok = json_add_to_list(partition, "deletePathPatterns", json_string(file->name)) &&
             json_add_to_list(partition, "successDeleteFiles", json_string(file->name));
    }
    return json_if_whole(record, ok);
}

static parka_status report_clean(service_run *run, const clean_job *clean, parka_error *err) {
    service_step step = {"clean", clean->txn ? txn_instant(clean->txn) : NULL, tbl_files_groups(&clean->files),
                         clean->files.count, .bytes = tbl_files_bytes(&clean->files)};
    return service_report(run, &step, err);
}

static parka_status execute(service_run *run, clean_job *clean, parka_error *err) {
    TRY(report_clean(run, clean, err));
    txn_leave_behind(clean->txn, TXN_WORK_TO_RESUME);
    TRY(txn_start(clean->txn, err));

    progress_meter progress = progress_start(run->options.progress, run->options.progress_data, "writing",
                                             "the clean was cancelled, and the next one will finish it");
    progress.steps = clean->files.count;
    for (size_t first = 0; first < clean->files.count; first += FILES_PER_POLL) {
        progress.steps_done = first;
        if (first) TRY(progress_poll_now(&progress, err));
        TRY(tbl_remove_files(
            run->env, &(file_listing){MIN(FILES_PER_POLL, clean->files.count - first), clean->files.at + first}, err));
    }

    json_t *record = make_record(clean);
    parka_status rc = txn_complete(clean->txn, NULL, MODEL_CLEAN, record, err);
    json_decref(record);
    return rc;
}

static parka_status end_clean(clean_job *clean, parka_status rc) {
    txn_end(clean->txn);
    json_decref(clean->plan);
    arena_clear(&clean->a);
    return rc;
}

/* Spares most writes the listing of the table: after a write, a clean is due only once the table is older than the
 * period that it retains, and no clean has run or looked recently. */
static parka_status may_be_due(const service_run *run, const tbl_state *state, const char *horizon, arena *a, bool *out,
                               parka_error *err) {
    const tbl_retention *retention = &run->settings.retention;
    int64_t pause_ms = (int64_t)retention->amount * 3600000 / RETENTION_PARTS,
            now_ms = run->env->clock->now_ms(run->env->clock);
    tl_time recent = tl_time_of_epoch(now_ms - pause_ms, state->config.zone);
    store_listing archived;
    *out = true;
    if (!run->after_write || retention->policy != KEEP_HOURS) return PARKA_OK;

    TRY(run->env->store->ops->list(run->env->store, state->config.history_folder, false, a, &archived, err));
    const char *oldest = archived.count ? archived.at[0].name : text_or(state->timeline.first_active, horizon);
    tl_time oldest_in_logs = tl_log_files_oldest(&archived);
    if (archived.count && !tbl_has_lsm_archive(&state->config)) oldest = oldest_in_logs.text;
    *out = strcmp(oldest, horizon) < 0 && llabs(now_ms - run->table->looked_to_clean_ms) >= pause_ms;
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        *out &= instant->action != ACTION_CLEAN || strcmp(instant->requested, recent.text) <= 0;
    }
    return PARKA_OK;
}

parka_status clean_find_horizon(const service_run *run, const tbl_state *state, const tbl_retention *retention,
                                tl_time *out, parka_error *err) {
    tbl_state *with_archive;
    *out = retention_horizon(state, retention);
    if (*out->text || state->timeline.has_archive) return PARKA_OK;
    TRY(tbl_state_load(run->table, true, &with_archive, err));
    *out = retention_horizon(with_archive, retention);
    tbl_state_release(with_archive);
    return PARKA_OK;
}

static parka_status plan_by_policy(service_run *run, const tbl_state *state, clean_job *clean, parka_error *err) {
    tbl_retention retention = run->settings.retention;
    tl_time horizon;
    tbl_view view;
    bool due;

    if (run->options.retain_commits) retention = (tbl_retention){KEEP_COMMITS, run->options.retain_commits, true};
    TRY(clean_find_horizon(run, state, &retention, &horizon, err));
    TRY(may_be_due(run, state, horizon.text, &clean->a, &due, err));
    if (!due || !*horizon.text || tl_has_pending(&state->timeline, ACTION_CLEAN)) return PARKA_OK;
    TRY(retention_heed_holds(state, &clean->a, &horizon, err));
    run->cleaned_before = horizon;
    TRY(publish_lower_horizon(state, &clean->a, &horizon, err));
    TRY(view_load_listed(state, NULL, &clean->a, &view, err));
    if (!run->options.dry_run) key_cache_remove_stale(&view);
    TRY(retention_unneeded(&view, &retention, horizon.text, &clean->a, &clean->files, err));
    if (clean->files.count) clean->plan = make_plan(state, retention.policy, horizon.text, &clean->files);
    else run->table->looked_to_clean_ms = run->env->clock->now_ms(run->env->clock);
    return PARKA_OK;
}

/* The plan claims the policy of versions, because that one names no earliest commit to retain, and no history is
 * lost here. */
static parka_status plan_orphans(const tbl_state *state, clean_job *clean, parka_error *err) {
    tbl_view view;
    TRY(view_load_listed(state, NULL, &clean->a, &view, err));
    TRY(orphans_find(&view, &clean->a, &clean->files, err));
    if (clean->files.count) clean->plan = make_plan(state, KEEP_VERSIONS, "", &clean->files);
    return PARKA_OK;
}

/* Spark refuses time travel only before the instant that the latest clean names, and would read a later snapshot
 * even if some of its files are gone. So a clean never names an earlier instant than the previous clean did. */
static parka_status keep_earliest(const tbl_state *state, json_t *plan, parka_error *err) {
    const tl_instant *last = NULL;
    json_t *record = NULL, *own = json_object_get(plan, "earliestInstantToRetain");
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (instant->completed && instant->file_name && instant->action == ACTION_CLEAN) last = instant;
    }
    if (!last || !plan) return PARKA_OK;

    /* A record that is damaged or was just archived is no reason not to clean. */
    parka_status rc = tl_read_body(state->env, &state->config, last, NULL, &record, err);
    if (rc == PARKA_CORRUPT || rc == PARKA_NOT_FOUND) rc = PARKA_OK;
    const char *named = text_or(json_text_at(record, "earliestCommitToRetain"), "");
    bool is_later = strcmp(named, text_or(json_text_at(own, "timestamp"), "")) > 0;
    if (is_later && !name_earliest(state, named, plan)) rc = err_memory(err);
    json_decref(record);
    return rc;
}

static parka_status request_and_execute(service_run *run, locked_table *locked, clean_job *clean, parka_error *err) {
    parka_status rc = keep_earliest(locked->state, clean->plan, err);
    if (!rc) rc = txn_begin_with(locked, ACTION_CLEAN, MODEL_CLEAN_PLAN, clean->plan, &clean->txn, err);
    locked_table_leave(locked);
    return rc ? rc : execute(run, clean, err);
}

parka_status clean_files(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                         parka_error *err) {
    clean_job clean = {.a.mem = run->env->mem};
    parka_status rc = run->options.orphans ? plan_orphans(state, &clean, err) : plan_by_policy(run, state, &clean, err);
    *out_has_work = clean.files.count;
    if (rc || !clean.files.count) return end_clean(&clean, rc);
    if (!locked) return end_clean(&clean, run->options.dry_run ? report_clean(run, &clean, err) : PARKA_OK);
    return end_clean(&clean, request_and_execute(run, locked, &clean, err));
}

parka_status clean_listed(service_run *run, locked_table *locked, const file_listing *files, const char *whole_from,
                          parka_error *err) {
    clean_job clean = {.a.mem = run->env->mem, .files = *files};
    clean.plan = make_plan(locked->state, *whole_from ? KEEP_COMMITS : KEEP_VERSIONS, whole_from, files);
    return end_clean(&clean, request_and_execute(run, locked, &clean, err));
}

static parka_status read_plan(const tbl_state *state, const tl_instant *instant, clean_job *clean, parka_error *err) {
    listed_files files = {.mem = clean->a.mem};
    const char *partition;
    json_t *listed;
    parka_status rc = tl_read_body(state->env, &state->config, instant, ".requested", &clean->plan, err);
    json_object_foreach(json_object_get(clean->plan, "filePathsToBeDeletedPerPartition"), partition, listed) {
        for (size_t i = 0; !rc && i < json_array_size(listed); i++) {
            rc = tbl_planned_file(partition, json_text_at(json_array_get(listed, i), "filePath"), &clean->a, &files,
                                  err);
        }
    }
    return tbl_adopt_files(&clean->a, &files, rc, &clean->files, err);
}

parka_status clean_resume(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                          parka_error *err) {
    const tl_instant *found = NULL;
    for (const tl_instant *instant = state->timeline.at; !found && instant < state->timeline.at + state->timeline.count;
         instant++) {
        heartbeat_state liveness;
        if (instant->completed || instant->action != ACTION_CLEAN) continue;
        TRY(heartbeat_examine(run->env, instant->requested, &liveness, err));
        if (heartbeat_has_stopped(liveness) || (liveness == HEARTBEAT_NONE && !run->after_write)) found = instant;
    }

    *out_has_work = found;
    if (!found || (!locked && !run->options.dry_run)) return PARKA_OK;
    clean_job clean = {.a.mem = run->env->mem};
    parka_status rc = read_plan(state, found, &clean, err);
    if (rc || !locked) return end_clean(&clean, rc ? rc : report_clean(run, &clean, err));
    rc = txn_resume(locked, found, &clean.txn, err);
    locked_table_leave(locked);
    return end_clean(&clean, rc ? rc : execute(run, &clean, err));
}
