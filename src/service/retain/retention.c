#include "service/retain/retention.h"

#include "table/checkpoint/holds.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/time/as_of.h"

#define HOUR_MS INT64_C(3600000)

static void lower_time(tl_time *time, const char *other) {
    if (strcmp(other, time->text) < 0) *stpncpy(time->text, other, sizeof time->text - 1) = 0;
}

tl_time retention_horizon(const tbl_state *state, const tbl_retention *retention) {
    const tl_timeline *timeline = &state->timeline;
    int64_t age_ms = retention->policy == KEEP_HOURS ? (int64_t)retention->amount * HOUR_MS : 0;
    tl_time horizon = tl_time_of_epoch(state->env->clock->now_ms(state->env->clock) - age_ms + 1, state->config.zone);
    uint64_t commits = 0;
    for (size_t i = timeline->count; i > 0; i--) {
        const tl_instant *instant = &timeline->at[i - 1];
        bool counts = retention->policy == KEEP_COMMITS && instant->commit && !instant->commit->moves_rows_only &&
                      commits < retention->amount;
        commits += counts;
        if (counts || (!instant->completed && tl_action_writes(instant->action)))
            lower_time(&horizon, instant->requested);
    }
    return retention->policy == KEEP_COMMITS && commits < retention->amount ? (tl_time){""} : horizon;
}

parka_status retention_heed_holds(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err) {
    properties holds;
    TRY(holds_load(state->env, a, &holds, err));
    for (size_t i = 0; i < holds.count; i++) lower_time(horizon, holds.at[i].value);
    return PARKA_OK;
}

/* The oldest base file that has to stay: the newest that was complete before the horizon, or an older one if the
 * policy keeps several versions. NULL if all have to stay. */
static const view_file *oldest_needed(const view_file_group *file_group, const tbl_retention *retention,
                                      const char *horizon) {
    size_t spare = retention->policy == KEEP_VERSIONS ? MIN(retention->amount - 1, file_group->num_bases) : 0;
    for (size_t i = file_group->num_bases - spare; i > 0; i--) {
        if (strcmp(file_group->bases[i - 1].completed, horizon) < 0) return &file_group->bases[i - 1];
    }
    return NULL;
}

typedef struct {
    size_t count;
    tl_as_of *at;
} as_of_list;

static parka_status find_archived_commit(const tbl_state *state, const char *requested, arena *a,
                                         const tl_instant **out, parka_error *err) {
    tl_timeline archived;
    TRY(tl_archive_find(state->env, &state->config, (text_list){1, &requested}, (text_list){0}, a, &archived, err));
    *out = tl_find_write(&archived, requested);
    return PARKA_OK;
}

/* A savepoint keeps the table as it stood when its commit completed. It also keeps the snapshot at the commit's
 * requested time, which Spark's time travel and restore go by. */
static parka_status list_savepointed(const tbl_state *state, arena *a, as_of_list *out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = (as_of_list){0};
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action != ACTION_SAVEPOINT) continue;
        if (!out->at) TRY(ARENA_NEW(a, out->at, 2 * timeline->count, err));
        const tl_instant *commit = tl_find_write(timeline, instant->requested);
        if (!commit) TRY(find_archived_commit(state, instant->requested, a, &commit, err));

        out->at[out->count++] = (tl_as_of){.time = instant->requested};
        if (commit && commit->completed) out->at[out->count++] = as_of_commit(commit);
    }
    return PARKA_OK;
}

static parka_status mark_savepointed(const tbl_view *view, const view_file_group *file_group, as_of_list savepointed,
                                     arena *a, uint8_t *saved, parka_error *err) {
    for (const tl_as_of *as_of = savepointed.at; as_of < savepointed.at + savepointed.count; as_of++) {
        view_slice slice;
        TRY(view_slice_at(view, file_group, *as_of, a, &slice, err));
        if (slice.base) saved[slice.base - file_group->bases] = 1;
        for (const view_file *file = file_group->changes;
             slice.base && file < file_group->changes + file_group->num_changes; file++)
            saved[file - file_group->bases] |= !strcmp(file->instant, slice.base->instant);
        if (slice.compacted_log) saved[slice.compacted_log - file_group->bases] = 1;
        for (size_t i = 0; i < slice.num_logs; i++) saved[slice.logs[i] - file_group->bases] = 1;
    }
    return PARKA_OK;
}

static parka_status add_unneeded(const tbl_view *view, const view_file_group *file_group,
                                 const tbl_retention *retention, const char *horizon, as_of_list savepointed, arena *a,
                                 listed_files *files, parka_error *err) {
    bool replaced = file_group->replaced_by && strcmp(file_group->replaced_by->completed, horizon) < 0;
    const view_file *oldest = oldest_needed(file_group, retention, horizon);
    size_t count = file_group->num_bases + file_group->num_logs + file_group->num_changes;
    uint8_t *saved;
    if (!replaced && !oldest) return PARKA_OK;

    TRY(ARENA_NEW(a, saved, count, err));
    TRY(mark_savepointed(view, file_group, savepointed, a, saved, err));
    for (size_t i = 0; i < count; i++) {
        const view_file *file = &file_group->bases[i];
        bool superseded =
            replaced || strcmp(file->kind == FILE_LOG ? file->completed : file->instant, oldest->instant) < 0;
        listed_file listed = {file->partition, file->name, file->size, file_name_parse(file->name)};
        if (superseded && !saved[i] && !file->missing) VEC_PUSH(files, listed);
    }
    return PARKA_OK;
}

parka_status retention_unneeded(const tbl_view *view, const tbl_retention *retention, const char *horizon, arena *a,
                                file_listing *out, parka_error *err) {
    listed_files files = {.mem = a->mem};
    as_of_list savepointed;
    parka_status rc = list_savepointed(view->state, a, &savepointed, err);
    for (size_t i = 0; !rc && i < view->count; i++)
        rc = add_unneeded(view, &view->at[i], retention, horizon, savepointed, a, &files, err);
    return tbl_adopt_files(a, &files, rc, out, err);
}

parka_status retention_needs_commit(const tbl_state *state, const tl_commit *commit, arena *a, bool *out,
                                    parka_error *err) {
    const tl_file_group_ids *replaced = &commit->replaced;
    /* The metadata table lists a deleted file until its clean completes. */
    *out = replaced->count && tl_has_pending(&state->timeline, ACTION_CLEAN);
    for (size_t i = 0; !*out && i < replaced->count; i++) {
        file_listing files;
        if (i && !strcmp(replaced->at[i - 1].partition, replaced->at[i].partition)) continue;
        TRY(tbl_list_files(state, &(text_list){1, &replaced->at[i].partition}, true, a, &files, err));
        for (const listed_file *file = files.at; !*out && file < files.at + files.count; file++) {
            const char *file_id = arena_strndup(a, file->parts.file_id.at, file->parts.file_id.size);
            if (!file_id) return err_memory(err);
            *out = tl_file_groups_have(replaced, file->partition, file_id);
        }
    }
    return PARKA_OK;
}
