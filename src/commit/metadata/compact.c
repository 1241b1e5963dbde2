#include "commit/metadata/compact.h"

#include <stdio.h>

#include "commit/metadata/instant.h"
#include "table/timeline/archive/write.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/instant_files.h"
#include "util/vec.h"

/* A compaction rewrites every file group that has a log, so a large record index waits for more commits to pay
 * for it. */
#define LEAST_COMMITS 10
#define MOST_COMMITS 100
#define BYTES_PER_COMMIT ((uint64_t)1 << 20)
#define LOG_WEIGHT 4 /* A byte of a log counts as so many of a base file. */

#define AFTER_EVERY_INSTANT "9" /* As text, it sorts after any time. */

typedef VEC(mdt_file_group) file_group_list;

#define FOR_EACH_FILE_GROUP(file_group, snapshot)                                                                      \
    for (const mdt_file_groups *file_groups = (snapshot)->groups;                                                      \
         file_groups < (snapshot)->groups + (snapshot)->num_indexes; file_groups++)                                    \
        for (const mdt_file_group *(file_group) = file_groups->at;                                                     \
             (file_group) < file_groups->at + file_groups->count; (file_group)++)

static uint64_t count_commits(const mdt_snapshot *snapshot) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    const tl_instant *last = mdt_last_compaction(snapshot);
    uint64_t count = 0;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++)
        count += instant->completed && instant->action == ACTION_DELTA_COMMIT &&
                 (!last || strcmp(instant->completed, last->requested) > 0);
    return count;
}

/* Before version 8, Spark cannot roll back an instant that is older than a compaction. */
static bool is_blocked(const mdt_snapshot *snapshot) {
    const tl_timeline *data = &snapshot->data->timeline;
    for (const tl_instant *instant = data->at; instant < data->at + data->count; instant++) {
        if (instant->completed || instant->action == ACTION_SAVEPOINT) continue;
        const tl_instant *own = tl_find_write(&snapshot->own.timeline, instant->requested);
        if ((own && own->completed) || tbl_logs_name_slices(&snapshot->own.config)) return true;
    }
    return !snapshot->answers;
}

mdt_compact_debt mdt_compact_weigh(const mdt_snapshot *snapshot) {
    mdt_compact_debt debt = {.commits = count_commits(snapshot), .blocked = is_blocked(snapshot)};
    FOR_EACH_FILE_GROUP(file_group, snapshot) {
        if (!file_group->num_logs) continue;
        debt.groups++;
        debt.files += file_group->num_logs + (file_group->base != NULL);
        debt.base_bytes += file_group->base ? file_group->base->size : 0;
        for (size_t i = 0; i < file_group->num_logs; i++) debt.log_bytes += file_group->logs[i]->size;
    }
    return debt;
}

static uint64_t least_commits(const tbl_settings *settings) {
    return settings->metadata_commits ? settings->metadata_commits : MIN(LEAST_COMMITS, settings->keep_max_commits);
}

bool mdt_compact_may_be_due(const mdt_snapshot *snapshot, const tbl_settings *settings) {
    return count_commits(snapshot) >= least_commits(settings);
}

bool mdt_compact_is_due(const mdt_compact_debt *debt, const tbl_settings *settings) {
    if (debt->commits < least_commits(settings)) return false;

    bool is_users_schedule = settings->metadata_commits != 0;
    bool pays_for_rewrite = debt->commits * BYTES_PER_COMMIT + LOG_WEIGHT * debt->log_bytes >= debt->base_bytes;
    return is_users_schedule || pays_for_rewrite || debt->commits >= MOST_COMMITS;
}

static json_t *plan_file_group(const mdt_file_group *file_group) {
    const mdt_file *first = file_group->base ? file_group->base : file_group->logs[0];
    json_t *json = json_pack("{ss ss ss s[]}", "baseInstantTime", first->instant, "fileId", file_group->file_id,
                             "partitionPath", file_group->index->name, "deltaFilePaths");
    bool is_built = json && (!file_group->base || json_put(json, "dataFilePath", json_string(file_group->base->name)));
    double log_bytes = 0;
    for (size_t i = 0; is_built && i < file_group->num_logs; i++) {
        log_bytes += (double)file_group->logs[i]->size;
        is_built = json_add_to_list(json, "deltaFilePaths", json_string(file_group->logs[i]->name));
    }

    return json_if_whole(json,
                         is_built && json_put(json, "metrics",
                                              json_pack("{sf sf}", "TOTAL_LOG_FILES", (double)file_group->num_logs,
                                                        "TOTAL_LOG_FILES_SIZE", log_bytes)));
}

static parka_status print_plan(const mdt_file_group *file_groups, size_t count, buf *out, parka_error *err) {
    json_t *plan = json_pack("{s[] sb}", "operations", "preserveHoodieMetadata", true);
    bool is_built = plan;
    for (size_t i = 0; is_built && i < count; i++)
        is_built = json_add_to_list(plan, "operations", plan_file_group(&file_groups[i]));
    plan = json_if_whole(plan, is_built);
    parka_status rc = tl_model_print(MODEL_COMPACTION_PLAN, plan, out, err);
    json_decref(plan);
    return rc;
}

/* Adds the file group's slice as it was at `instant`, if that has logs, and removes what an earlier run left. */
static parka_status choose_slice(const mdt_snapshot *snapshot, const mdt_file_group *file_group, const char *instant,
                                 arena *a, file_group_list *chosen, parka_error *err) {
    mdt_file_group slice = *file_group;
    slice.num_logs = 0;
    TRY(ARENA_NEW(a, slice.logs, file_group->num_logs + 1, err));
    for (const mdt_file *file = file_group->files; file < file_group->files + file_group->num_files; file++) {
        if (file->parts.kind == FILE_BASE && !strcmp(file->instant, instant))
            TRY(mdt_instant_remove_file(snapshot, file_group, file, true, err));
    }

    for (size_t i = 0; i < file_group->num_logs; i++) {
        if (strcmp(file_group->logs[i]->completed, instant) < 0) slice.logs[slice.num_logs++] = file_group->logs[i];
    }
    if (slice.num_logs) VEC_PUSH(chosen, slice);
    return VEC_STATUS(chosen, err);
}

static parka_status compact(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                            bool requested, parka_error *err) {
    arena a = {.mem = snapshot->a.mem};
    file_group_list chosen = {.mem = a.mem};
    buf plan = {.mem = a.mem};
    parka_status rc = PARKA_OK;
    FOR_EACH_FILE_GROUP(file_group, snapshot) TRY_DONE(choose_slice(snapshot, file_group, instant, &a, &chosen, err));
    const mdt_file_group *slices = chosen.at;
    size_t count = chosen.count;
    if (!requested && count) TRY_DONE(print_plan(slices, count, &plan, err));
    if (requested || count)
        rc = mdt_commit_folds(locked, snapshot, instant, requested ? NULL : &plan, slices, count, err);
done:
    VEC_CLEAR(&chosen);
    buf_clear(&plan);
    arena_clear(&a);
    return rc == PARKA_CORRUPT || rc == PARKA_UNSUPPORTED
               ? err_wrap(err, rc, "the metadata table, which `parka index build` makes anew")
               : rc;
}

const tl_instant *mdt_compact_pending(const mdt_snapshot *snapshot) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && instant->action == ACTION_COMPACTION) return instant;
    }
    return NULL;
}

parka_status mdt_compact_finish(const locked_table *locked, const mdt_snapshot *snapshot, parka_error *err) {
    return compact(locked, snapshot, mdt_compact_pending(snapshot)->requested, true, err);
}

static const char *first_instant(const tl_timeline *timeline, bool savepoint) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (savepoint ? instant->action == ACTION_SAVEPOINT : instant->commit || !instant->completed)
            return instant->requested;
    }
    return AFTER_EVERY_INSTANT;
}

/* Removes the file group's old slices. The one before the latest stays, since a reader may still be using it. So does
 * the slice of the earliest savepoint, to which Spark's restore goes back. */
static parka_status clean_file_group(const mdt_snapshot *snapshot, const mdt_file_group *file_group,
                                     const char *savepoint, parka_error *err) {
    const mdt_file *end = file_group->files + file_group->num_files, *kept = NULL;
    for (const mdt_file *file = file_group->files; file_group->base && file < file_group->base; file++) {
        if (file->parts.kind == FILE_BASE && file->completed && strcmp(file->instant, savepoint) <= 0) kept = file;
    }
    for (const mdt_file *file = file_group->files; kept && file < end; file++) {
        const char *time = file->parts.kind == FILE_LOG || !file->completed ? file->completed : file->instant;
        if (time && strcmp(time, kept->instant) < 0)
            TRY(mdt_instant_remove_file(snapshot, file_group, file, false, err));
    }
    return PARKA_OK;
}

static parka_status archive(mdt_snapshot *snapshot, parka_error *err) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    const tl_instant *last = mdt_last_compaction(snapshot), **old;
    const char *active = first_instant(&snapshot->data->timeline, false);
    store *s = snapshot->data->env->store;
    store_listing names;
    size_t count = 0;
    if (!last) return PARKA_OK;

    TRY(ARENA_NEW(&snapshot->a, old, timeline->count, err));
    for (const tl_instant *instant = timeline->at;
         instant->completed && strcmp(instant->completed, last->requested) < 0 &&
         strcmp(instant->requested, active) < 0;
         instant++)
        old[count++] = instant;

    /* Files count as archived only before the first commit, so that may not come after a pending instant. */
    while (count && !(timeline->at[count].completed && tl_action_writes(timeline->at[count].action))) count--;

    size_t num_passed = count;
    count = 0;
    for (size_t i = 0; i < num_passed; i++) {
        if (tl_archive_takes(&snapshot->own.config, old[i]->action)) old[count++] = old[i];
    }
    if (!count) return PARKA_OK;
    TRY(s->ops->list(s, snapshot->own.config.timeline_folder, false, &snapshot->a, &names, err));
    TRY(tl_archive_add(&snapshot->own, old, count, &names, err));
    for (size_t i = 0; i < count; i++) TRY(instant_remove(&snapshot->own, &names, old[i], err));
    return PARKA_OK;
}

/* Removes each pending deltacommit that has no instant in the data table. It is left from a build that died, or from a
 * rewrite of partition bounds (widen_again in update.c). */
static parka_status forget_strays(const mdt_snapshot *snapshot, parka_error *err) {
    const tl_timeline *timeline = &snapshot->own.timeline, *data = &snapshot->data->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed &&
            !(data->count && bsearch(instant, data->at, data->count, sizeof *data->at, text_order)))
            TRY(mdt_instant_forget(snapshot, instant->requested, err));
    }
    return PARKA_OK;
}

/* Before version 8 Spark names its next compaction for the last deltacommit, and fails if any instant is later. */
static parka_status name_compaction(const locked_table *locked, const mdt_snapshot *snapshot, tl_time *out,
                                    parka_error *err) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    const char *last = "";
    if (!tbl_logs_name_slices(&snapshot->own.config)) return locked_table_new_time(locked, out, err);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->completed && instant->action == ACTION_DELTA_COMMIT) last = instant->requested;
    }
    if (snprintf(out->text, sizeof out->text, "%s001", last) < (int)sizeof out->text) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the metadata table's instant %s is too long", last);
}

static parka_status run(const locked_table *locked, mdt_snapshot *snapshot, tl_time *out_instant, parka_error *err) {
    const char *savepoint = first_instant(&locked->state->timeline, true);
    TRY(mdt_instant_reopen(locked, snapshot, err));
    TRY(forget_strays(snapshot, err));
    while (mdt_compact_pending(snapshot)) {
        TRY(mdt_compact_finish(locked, snapshot, err));
        TRY(mdt_instant_reopen(locked, snapshot, err));
    }

    TRY(name_compaction(locked, snapshot, out_instant, err));
    if (!tl_find_write(&snapshot->own.timeline, out_instant->text))
        TRY(compact(locked, snapshot, out_instant->text, false, err));

    TRY(mdt_instant_reopen(locked, snapshot, err));
    FOR_EACH_FILE_GROUP(file_group, snapshot) TRY(clean_file_group(snapshot, file_group, savepoint, err));
    return archive(snapshot, err);
}

parka_status mdt_compact_run(const locked_table *locked, tl_time *out_instant, parka_error *err) {
    mdt_snapshot snapshot = {0};
    parka_status rc = run(locked, &snapshot, out_instant, err);
    mdt_close(&snapshot);
    return rc;
}

parka_status mdt_compact_unfolded_from(const tbl_state *state, tl_time *out, parka_error *err) {
    mdt_snapshot snapshot;
    *out = (tl_time){AFTER_EVERY_INSTANT};
    if (!mdt_listed(&state->config)) return PARKA_OK;
    parka_status rc = mdt_open(state, 0, &snapshot, err);
    const tl_instant *last = rc || !snapshot.is_intact ? NULL : mdt_last_compaction(&snapshot);
    *stpncpy(out->text, last ? last->requested : "0", sizeof out->text - 1) = 0;
    mdt_close(&snapshot);
    return rc;
}
