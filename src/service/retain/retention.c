#include "service/retain/retention.h"

#include "table/checkpoint/holds.h"
#include "table/files/closed.h"
#include "table/files/replay.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/time/as_of.h"

#define HOUR_MS INT64_C(3600000)

static void lower_time(tl_time *time, const char *other) {
    if (strcmp(other, time->text) < 0) *stpncpy(time->text, other, sizeof time->text - 1) = 0;
}

/* Lowers the horizon to the last `wanted` writes that were requested before `before`. Returns how many there are. */
static uint64_t keep_last_writes(const tl_timeline *timeline, const char *before, uint64_t wanted, tl_time *horizon) {
    uint64_t count = 0;
    for (size_t i = timeline->count; count < wanted && i > 0; i--) {
        const tl_instant *instant = &timeline->at[i - 1];
        if (!instant->commit || !tl_changes_rows(instant) || strcmp(instant->requested, before) >= 0) continue;
        before = instant->requested; /* The archive may have an instant twice. */
        lower_time(horizon, before);
        count++;
    }
    return count;
}

/* Empties the horizon if the archive has fewer than `wanted` writes. */
static parka_status keep_archived_writes(const tbl_state *state, uint64_t wanted, tl_time *horizon, parka_error *err) {
    const tl_instant *oldest = state->timeline.at, *end = oldest + state->timeline.count;
    while (oldest < end && !oldest->commit) oldest++;
    bool has_more = oldest < end && !state->timeline.has_archive && !view_is_first_commit(oldest);
    uint64_t count = 0;

    /* Repeats may make the first reading stop short, so the second takes all. */
    for (uint64_t most = wanted; has_more && count < wanted; most = 0) {
        arena a = {.mem = state->env->mem};
        tl_archive_part part = {.before = oldest->requested, .commits = true, .last_writes = most};
        tl_timeline archived;
        parka_status rc = tl_archive_load_part(state->env, &state->config, part, &a, &archived, err);
        count = keep_last_writes(&archived, oldest->requested, wanted, horizon);
        has_more = most && archived.count >= most;
        tl_clear(&archived);
        arena_clear(&a);

        /* Archivals have merged the files that the manifest named. A clean that retains all is always right. */
        if (rc == PARKA_NOT_FOUND) break;
        TRY(rc);
    }
    if (count < wanted) *horizon = (tl_time){""};
    return PARKA_OK;
}

tl_time retention_latest_horizon(const tbl_state *state) {
    const tl_timeline *timeline = &state->timeline;
    tl_time horizon = tl_time_of_epoch(state->env->clock->now_ms(state->env->clock) + 1, state->config.zone);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed && tl_action_writes(instant->action)) lower_time(&horizon, instant->requested);
    }
    return horizon;
}

parka_status retention_horizon(const tbl_state *state, const tbl_retention *retention, tl_time *out, parka_error *err) {
    *out = retention_latest_horizon(state);
    if (retention->policy == KEEP_HOURS) {
        int64_t oldest_ms = state->env->clock->now_ms(state->env->clock) - (int64_t)retention->amount * HOUR_MS;
        lower_time(out, tl_time_of_epoch(oldest_ms + 1, state->config.zone).text);
    }
    if (retention->policy != KEEP_COMMITS) return PARKA_OK;

    uint64_t active = keep_last_writes(&state->timeline, "9", retention->amount, out);
    return active < retention->amount ? keep_archived_writes(state, retention->amount - active, out, err) : PARKA_OK;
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

/* A closing file has to hide the other files of its file group for as long as any is there. If its commit is archived,
 * other engines are reading it, until it is retired (service/retain/retire.h). */
static bool needs_closing_file(const view_file_group *file_group, const uint8_t *saved, size_t count) {
    return view_is_closed(file_group) || memchr(saved, 1, count);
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
    const view_file *closing = view_closing_file(file_group);
    if (closing && needs_closing_file(file_group, saved, count)) saved[closing - file_group->bases] = 1;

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

/* ---- What archival waits for ---- */

/* Whether any of the file groups, which lie in one partition, has a file on storage. */
static parka_status have_files(const tbl_state *state, const tl_file_group_ids *file_groups, arena *a, bool *out,
                               parka_error *err) {
    file_listing files;
    TRY(tbl_list_files(state, &(text_list){1, &file_groups->at->partition}, true, a, &files, err));
    for (const listed_file *file = files.at; !*out && file < files.at + files.count; file++) {
        const char *file_id = arena_strndup(a, file->parts.file_id.at, file->parts.file_id.size);
        if (!file_id) return err_memory(err);
        *out = tl_file_groups_have(file_groups, file->partition, file_id);
    }
    return PARKA_OK;
}

parka_status retention_any_remains(const tbl_state *state, const tl_file_group_ids *file_groups, arena *a, bool *out,
                                   parka_error *err) {
    tl_file_group_id *all = file_groups->at;
    *out = false;
    for (size_t first = 0, end = 0; !*out && first < file_groups->count; first = end) {
        while (end < file_groups->count && !strcmp(all[first].partition, all[end].partition)) end++;
        TRY(have_files(state, &(tl_file_group_ids){end - first, all + first}, a, out, err));
    }
    return PARKA_OK;
}

/* A compaction that was planned before the commit completed may yet give a replaced file group a later base file. */
static bool overlaps_pending_write(const tl_timeline *timeline, const tl_instant *replacing) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool may_be_earlier = instant->action == ACTION_COMPACTION || instant->action == ACTION_LOG_COMPACTION ||
                              strcmp(instant->requested, replacing->completed) < 0;
        if (!instant->completed && tl_action_writes(instant->action) && may_be_earlier) return true;
    }
    return false;
}

static parka_status list_unclosed(const tbl_state *state, const tl_instant *replacing, arena *a, tl_file_group_ids *out,
                                  parka_error *err) {
    const tl_file_group_ids *replaced = &replacing->commit->replaced;
    text_list partitions = {0};
    tbl_view view;
    TRY(ARENA_NEW(a, partitions.at, replaced->count, err));
    for (size_t i = 0; i < replaced->count; i++) {
        if (!i || strcmp(replaced->at[i - 1].partition, replaced->at[i].partition) != 0)
            partitions.at[partitions.count++] = replaced->at[i].partition;
    }
    TRY(view_load(state, &partitions, a, &view, err));

    *out = (tl_file_group_ids){0};
    TRY(ARENA_NEW(a, out->at, replaced->count, err));
    for (const tl_file_group_id *id = replaced->at; id < replaced->at + replaced->count; id++) {
        bool can_close;
        TRY(view_can_close(&view, replacing, id, a, &can_close, err));
        if (!can_close) out->at[out->count++] = *id;
    }
    return PARKA_OK;
}

parka_status retention_needs_commit(const tbl_state *state, const tl_instant *instant, arena *a, bool *out,
                                    parka_error *err) {
    tl_file_group_ids unclosed = instant->commit->replaced;
    /* A pending clean may be removing the closing files. And the metadata table lists a deleted file until then. */
    *out = unclosed.count && tl_has_pending(&state->timeline, ACTION_CLEAN);
    if (*out) return PARKA_OK;

    if (instant->commit->num_closing_files && !overlaps_pending_write(&state->timeline, instant))
        TRY(list_unclosed(state, instant, a, &unclosed, err));
    return retention_any_remains(state, &unclosed, a, out, err);
}
