#include "table/files/archived.h"

#include "table/timeline/archive/read.h"
#include "table/timeline/pending_undo.h"
#include "util/vec.h"

/* A compacted log stands beside at least two others. */
#define LEAST_LOGS_WITH_COMPACTED_LOG 3

static bool is_undated(const view_file *file) { return !file->writer && !file->unlisted && !file->cached_size; }

static bool may_be_compacted_log(const view_file_group *file_group, const view_file *file, bool for_history) {
    const view_file *latest = file_group->num_bases ? &file_group->bases[file_group->num_bases - 1] : NULL;
    bool is_in_latest_slice = !latest || strcmp(file->instant, latest->instant) > 0;
    return file->kind == FILE_LOG && file_group->num_logs >= LEAST_LOGS_WITH_COMPACTED_LOG &&
           (is_in_latest_slice || for_history);
}

/* A log that completed after a compaction was requested is not in that compaction's file, whenever the log began. */
static bool log_needs_date(const view_file_group *file_group, const view_file *log, bool compaction_pending) {
    bool has_later_base =
        file_group->num_bases && strcmp(file_group->bases[file_group->num_bases - 1].instant, log->instant) > 0;
    return has_later_base || compaction_pending || file_group->num_logs >= LEAST_LOGS_WITH_COMPACTED_LOG;
}

/* Until a base file was complete, snapshots needed the files before it. */
static bool base_needs_date(const view_file_group *file_group, const view_file *base) {
    return base > file_group->bases || (file_group->num_logs && strcmp(file_group->logs[0].instant, base->instant) < 0);
}

typedef VEC(const char *) instant_list;

static parka_status sorted_times(instant_list *times, text_list *out, parka_error *err) {
    *out = (text_list){times->count, times->at};
    sort_items(out->at, out->count, sizeof *out->at, text_order);
    return VEC_STATUS(times, err);
}

typedef struct {
    VEC(view_file *) files; /* The files that need a date. */
    instant_list times;     /* Their instants. */
    instant_list commits;   /* The instants whose commits have to be read too. */
} undated_files;

static void find_undated(const tbl_view *view, view_file *files, bool for_history, undated_files *out) {
    bool compaction_pending = tl_has_pending(&view->state->timeline, ACTION_COMPACTION);
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (view_file *file = files + (file_group->bases - files); file < file_group->changes; file++) {
            bool goes_by_slice = file->kind == FILE_LOG && tbl_logs_name_slices(&view->state->config);
            if (!is_undated(file) || goes_by_slice) continue;
            bool needs_date = file->kind == FILE_LOG ? log_needs_date(file_group, file, compaction_pending)
                                                     : for_history && base_needs_date(file_group, file);
            if (!needs_date) continue;

            VEC_PUSH(&out->files, file);
            VEC_PUSH(&out->times, file->instant);
            if (may_be_compacted_log(file_group, file, for_history)) VEC_PUSH(&out->commits, file->instant);
        }
    }
}

static parka_status date_files(const tbl_state *state, undated_files *undated, arena *a, parka_error *err) {
    text_list times, commits;
    tl_timeline archived;
    TRY(VEC_STATUS(&undated->files, err));
    TRY(sorted_times(&undated->times, &times, err));
    TRY(sorted_times(&undated->commits, &commits, err));
    if (!times.count) return PARKA_OK;
    TRY(tl_archive_find(state->env, &state->config, times, commits, a, &archived, err));

    bool found_all = true;
    for (size_t i = 0; i < times.count; i++) {
        view_file *file = undated->files.at[i];
        const tl_instant *instant = tl_find_write(&archived, file->instant);
        if (instant) file->completed = instant->completed;
        file->is_compacted_log = instant && instant->commit && view_commit_is_log_compaction(instant->commit);
        found_all &= instant != NULL;
    }
    tl_clear(&archived);

    /* Either the archive was deleted, or a restore has just taken those commits out of it. */
    return found_all ? PARKA_OK : tl_check_undisturbed(state->env, &state->config, &state->timeline, false, err);
}

parka_status view_date_archived_files(const tbl_view *view, view_file *files, bool for_history, arena *a,
                                      parka_error *err) {
    const tbl_state *state = view->state;
    if (state->timeline.has_archive) return PARKA_OK;

    undated_files undated = {{.mem = a->mem}, {.mem = a->mem}, {.mem = a->mem}};
    find_undated(view, files, for_history, &undated);
    parka_status rc = date_files(state, &undated, a, err);
    VEC_CLEAR(&undated.files);
    VEC_CLEAR(&undated.times);
    VEC_CLEAR(&undated.commits);
    return rc;
}
