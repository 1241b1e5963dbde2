#include "service/retain/orphans.h"
#include "util/vec.h"

typedef VEC(const char *) path_list;

static parka_status list_owned(const tbl_view *view, arena *a, path_list *paths, parka_error *err) {
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++) {
            const char *path = store_join(a, file->partition, file->name);
            if (!path) return err_memory(err);
            VEC_PUSH(paths, path);
        }
    }
    sort_items(paths->at, paths->count, sizeof(const char *), text_order);
    return VEC_STATUS(paths, err);
}

/* `now` was read after the files were listed, so it has every write that had made one, unless that was archived. */
static bool may_have_owner(const tl_timeline *known, const tl_timeline *now, const char *time) {
    const tl_instant *instant = tl_find_write(known, time);
    /* A reader without the archive shows every file of an archived commit. */
    if (instant) return !instant->completed || !instant->file_name;
    for (instant = now->at; instant < now->at + now->count; instant++) {
        if (tl_action_writes(instant->action)) return strcmp(time, instant->requested) < 0 || tl_find_write(now, time);
    }
    return false;
}

/* A program may choose file ids that look altered, but then a commit has named the file group. */
bool orphans_is_copy(const tbl_view *view, const char *partition, const char *file_id) {
    return file_id_is_altered(span_of_text(file_id)) && !view_find(view, partition, file_id);
}

parka_status orphans_find(const tbl_view *view, arena *a, file_listing *out, parka_error *err) {
    const tbl_state *state = view->state;
    path_list owned = {.mem = a->mem};
    file_listing files;
    tl_timeline now;

    TRY(tbl_list_files(state, NULL, false, a, &files, err));
    TRY(tl_list(state->env, &state->config, a, &now, err));
    parka_status rc = list_owned(view, a, &owned, err);
    *out = (file_listing){0, files.at};
    for (const listed_file *file = files.at; !rc && file < files.at + files.count; file++) {
        const char *path = store_join(a, file->partition, file->name);
        const char *time = arena_strndup(a, file->parts.instant.at, file->parts.instant.size);
        const char *id = arena_strndup(a, file->parts.file_id.at, file->parts.file_id.size);
        /* An old log bears the instant of its slice, not of its writer. */
        if (file->parts.kind != FILE_BASE && tbl_logs_name_slices(&state->config)) continue;
        if (!path || !time || !id) rc = err_memory(err);
        else if (owned.count && bsearch(&path, owned.at, owned.count, sizeof path, text_order)) continue;
        else if (!may_have_owner(&state->timeline, &now, time) && !orphans_is_copy(view, file->partition, id))
            out->at[out->count++] = *file;
    }
    VEC_CLEAR(&owned);
    return rc;
}
