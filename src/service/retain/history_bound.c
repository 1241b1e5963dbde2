#include "service/retain/history_bound.h"

#include "service/retain/retention.h"
#include "table/files/totals.h"
#include "table/timeline/archive/read.h"

/* A clean goes this part of the bound further than it must, so that not every write has to list the table. */
#define SLACK_PARTS 8

static uint64_t bytes_written_by(const tl_commit *commit) {
    uint64_t bytes = 0;
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        bytes += stat->size;
        for (size_t i = 0; i < stat->num_cdc_files; i++) bytes += stat->cdc_files[i].size;
    }
    for (size_t i = 0; i < commit->num_closing_files; i++) bytes += commit->closing_files[i].size;
    return bytes;
}

static uint64_t bytes_written_since(const tl_timeline *timeline, const char *requested) {
    uint64_t bytes = 0;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && strcmp(instant->requested, requested) >= 0) bytes += bytes_written_by(instant->commit);
    }
    return bytes;
}

static parka_status add_up(const tbl_view *view, arena *a, view_totals *out, parka_error *err) {
    view_slice *live;
    TRY(view_live_slices(view, a, &live, err));
    for (size_t i = 0; i < view->count; i++) view_slice_use_compacted_log(&live[i]);
    *out = view_add_up(live, view->count);
    return PARKA_OK;
}

/* Adds the commits that have been archived since the count, or gives the count up if the archive lacks them. */
static parka_status count_archived(const tbl_state *state, clean_mark *mark, arena *a, parka_error *err) {
    tl_archive_part part = {.from = mark->counted.text, .before = state->timeline.first_active, .commits = true};
    tl_timeline archived;
    parka_status rc = tl_archive_load_part(state->env, &state->config, part, a, &archived, err);
    bool is_complete = !rc && tl_find_write(&archived, part.from);

    mark->counted_bytes += bytes_written_since(&archived, part.from);
    *stpncpy(mark->counted.text, is_complete ? part.before : "", sizeof mark->counted.text - 1) = 0;
    tl_clear(&archived);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status bound_may_be_passed(const tbl_state *state, uint64_t most_bytes, clean_mark *mark, arena *a, bool *out,
                                 parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = timeline->first_active;
    if (!*out) return PARKA_OK;

    if (*mark->counted.text && strcmp(mark->counted.text, timeline->first_active) < 0)
        TRY(count_archived(state, mark, a, err));
    if (strcmp(mark->counted.text, timeline->first_active) != 0) mark->counted = (tl_time){""};
    if (!*mark->counted.text) return PARKA_OK;

    tbl_view view;
    view_totals totals;
    TRY(view_load(state, NULL, a, &view, err));
    TRY(add_up(&view, a, &totals, err));
    uint64_t stored_bytes = mark->counted_bytes + bytes_written_since(timeline, mark->counted.text);
    *out = stored_bytes - MIN(stored_bytes, totals.base_bytes + totals.log_bytes) > most_bytes;
    return PARKA_OK;
}

/* The counted bytes may wrap below zero, since files of active commits can be gone. Adding those commits undoes that.
 */
void bound_count(const tbl_view *view, const file_listing *removed, clean_mark *mark) {
    const tl_timeline *timeline = &view->state->timeline;
    uint64_t bytes = 0;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++)
            bytes += file->size;
    }

    *stpncpy(mark->counted.text, text_or(timeline->first_active, ""), sizeof mark->counted.text - 1) = 0;
    mark->counted_bytes = bytes - tbl_files_bytes(removed) - bytes_written_since(timeline, mark->counted.text);
}

/* The horizons that are worth trying, in order: the completion times of the commits that superseded files, and then
 * `latest`. */
static parka_status list_horizons(const tbl_view *view, const char *latest, arena *a, text_list *out,
                                  parka_error *err) {
    VEC(const char *) times = {.mem = a->mem};
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (const view_file *base = file_group->bases; base < file_group->logs; base++)
            VEC_PUSH(&times, base->completed);
        if (file_group->replaced_by) VEC_PUSH(&times, file_group->replaced_by->completed);
    }

    sort_items(times.at, times.count, sizeof *times.at, text_order);
    while (times.count && strcmp(VEC_LAST(&times), latest) >= 0) times.count--;
    VEC_PUSH(&times, latest);
    return VEC_ADOPT(&times, a, &out->at, &out->count, err);
}

static parka_status find_unneeded(const tbl_view *view, const char *horizon, arena *a, file_listing *out,
                                  parka_error *err) {
    return retention_unneeded(view, &(tbl_retention){.policy = KEEP_HOURS}, horizon, a, out, err);
}

static parka_status frees_enough(const tbl_view *view, const char *horizon, uint64_t bytes, bool *out,
                                 parka_error *err) {
    arena a = {.mem = view->state->env->mem};
    file_listing files;
    parka_status rc = find_unneeded(view, horizon, &a, &files, err);
    *out = !rc && tbl_files_bytes(&files) >= bytes;
    arena_clear(&a);
    return rc;
}

parka_status bound_cut_history(const tbl_view *view, uint64_t most_bytes, const char *latest, arena *a,
                               file_listing *files, tl_time *out_horizon, parka_error *err) {
    view_totals totals;
    text_list horizons;
    *out_horizon = (tl_time){""};
    TRY(add_up(view, a, &totals, err));
    if (totals.history_bytes <= most_bytes + tbl_files_bytes(files)) return PARKA_OK;

    uint64_t excess_bytes = totals.history_bytes - (most_bytes - most_bytes / SLACK_PARTS);
    size_t low = 0;
    TRY(list_horizons(view, latest, a, &horizons, err));
    for (size_t high = horizons.count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        bool is_enough;
        TRY(frees_enough(view, horizons.at[middle], excess_bytes, &is_enough, err));
        if (is_enough) high = middle;
        else low = middle + 1;
    }

    const char *horizon = horizons.at[low];
    TRY(find_unneeded(view, horizon, a, files, err));
    *stpncpy(out_horizon->text, horizon, sizeof out_horizon->text - 1) = 0;
    return PARKA_OK;
}
