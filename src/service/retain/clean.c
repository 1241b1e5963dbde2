#include "service/retain/clean.h"

#include "commit/heartbeat.h"
#include "service/retain/clean_plan.h"
#include "service/retain/orphans.h"

#define FILES_PER_POLL 256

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

static parka_status plan_by_policy(service_run *run, const tbl_state *state, clean_job *clean, parka_error *err) {
    clean_choice choice;
    TRY(clean_choose_files(run, state, &clean->a, &choice, err));
    clean->files = choice.files;
    if (clean->files.count) clean->plan = make_plan(state, choice.policy, choice.horizon.text, &clean->files);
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
    if (!rc && *out_has_work && locked) rc = request_and_execute(run, locked, &clean, err);
    else if (!rc && *out_has_work && run->options.dry_run) rc = report_clean(run, &clean, err);
    run->cleaning->is_cleaned = !rc && (locked || !*out_has_work);
    return end_clean(&clean, rc);
}

parka_status clean_store_progress(const service_run *run, parka_error *err) {
    const clean_progress *progress = run->cleaning;
    bool is_true = progress->is_cleaned && !progress->partitions_to_retire.count;
    return progress->has_new_mark && is_true ? clean_mark_store(run->env, &progress->mark, err) : PARKA_OK;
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
