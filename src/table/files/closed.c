#include "table/files/closed.h"

static bool was_closed_by(const view_file_group *file_group, const tl_instant *instant) {
    return !instant->file_name && tl_commit_closing_file(instant->commit, file_group->partition, file_group->file_id);
}

/* A compaction does not count, since one that overlapped the replacing commit may have completed after it. */
static bool was_written_after(const view_file_group *file_group, const tl_instant *instant) {
    for (const view_file *file = file_group->bases; file < file_group->changes; file++) {
        if (file->writer && tl_changes_rows(file->writer) && strcmp(file->writer->completed, instant->completed) > 0)
            return true;
    }
    return false;
}

static void mark_by_commits(tbl_view *view) {
    const tl_timeline *timeline = &view->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        for (size_t i = 0; instant->commit && i < instant->commit->replaced.count; i++) {
            const tl_file_group_id *id = &instant->commit->replaced.at[i];
            const view_file_group *file_group = view_find(view, id->partition, id->file_id);
            if (!file_group || (file_group->replaced_by && !was_closed_by(file_group, file_group->replaced_by)))
                continue;

            bool is_reopened = was_closed_by(file_group, instant) && was_written_after(file_group, instant);
            view->at[file_group - view->at].replaced_by = is_reopened ? NULL : instant;
        }
    }
}

parka_status view_mark_replaced(tbl_view *view, arena *a, parka_error *err) {
    mark_by_commits(view);

    for (view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        const view_file *closing = file_group->replaced_by ? NULL : view_closing_file(file_group);
        const view_file *last_log = file_group->num_logs ? &file_group->logs[file_group->num_logs - 1] : NULL;
        if (!closing || (last_log && strcmp(last_log->instant, closing->instant) >= 0)) continue;

        tl_instant *archived;
        TRY(ARENA_NEW(a, archived, 1, err));
        *archived = (tl_instant){.requested = closing->instant,
                                 .completed = closing->completed,
                                 .action = ACTION_REPLACE_COMMIT,
                                 .state = TL_COMPLETED};
        file_group->replaced_by = archived;
    }
    return PARKA_OK;
}

parka_status view_can_close(const tbl_view *view, const tl_instant *replacing, const tl_file_group_id *id, arena *a,
                            bool *out, parka_error *err) {
    const view_file_group *found = view_find(view, id->partition, id->file_id);
    const view_file *closing = found ? view_closing_file(found) : NULL;
    *out = false;

    /* Later commits may have closed the file group again, for the sake of their columns. */
    tl_as_of until = TL_NOW;
    for (; closing && closing->writer != replacing && closing > found->bases; closing--) {
        if (!file_name_is_closing(closing[-1].name)) break;
        until = (tl_as_of){.time = closing->instant, .exclusive = true};
    }
    if (!closing || closing->writer != replacing) return PARKA_OK;

    /* A write that began after the replacing commit may have completed before it, and so have a later file. */
    view_file_group unreplaced = *found;
    view_slice slice;
    unreplaced.replaced_by = NULL;
    TRY(view_slice_at(view, &unreplaced, until, a, &slice, err));
    if (slice.num_logs || slice.compacted_log) return PARKA_OK;

    /* Another engine's clean may have taken it, and left the files of a savepoint. */
    store *s = view->state->env->store;
    io_input *in = NULL;
    const char *key = store_join(a, closing->partition, closing->name);
    parka_status rc = key ? s->ops->open(s, key, &in, err) : err_memory(err);
    *out = in && in->size == closing->stat->size;
    io_close(in);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}
