/* Makes a table readable again whose live files are gone for good. Each damaged file group falls back to the newest
 * base file that is left, with the logs that are left, and its partition is reloaded. No commit is undone, so no other
 * file group loses a row. */
#include "commit/recover.h"
#include "service/repair/repair.h"
#include "table/timeline/pending_undo.h"

const view_file *repair_missing_file(const view_slice *slice, size_t *index) {
    while (*index < slice->num_logs + 2) {
        const view_file *others[] = {slice->base, slice->compacted_log};
        const view_file *file = *index < 2 ? others[*index] : slice->logs[*index - 2];
        ++*index;
        if (file && file->missing) return file;
    }
    return NULL;
}

/* Gives the latest slice that can be made of a file group's remaining files. */
static parka_status find_what_is_left(const tbl_view *view, const view_file_group *file_group, arena *a,
                                      view_slice *out, parka_error *err) {
    view_file_group left = {.partition = file_group->partition, .file_id = file_group->file_id};
    view_file *files;
    TRY(ARENA_NEW(a, files, file_group->num_bases + file_group->num_logs, err));
    for (const view_file *file = file_group->bases; file < file_group->logs + file_group->num_logs; file++) {
        if (file->missing) continue;
        files[left.num_bases + left.num_logs] = *file;
        if (file->kind == FILE_BASE) left.num_bases++;
        else left.num_logs++;
    }

    left.bases = files;
    left.logs = files + left.num_bases;

    TRY(view_slice_at(view, &left, TL_NOW, a, out, err));
    view_slice_use_compacted_log(out); /* A compacted log may still have the rows of one that is gone. */
    out->group = file_group;
    return PARKA_OK;
}

static parka_status choose_damaged(repair_scope *scope, arena *a, parka_error *err) {
    const tbl_view *view = scope->view;
    const tbl_state *state = view->state;
    bool revives_rows = false;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        view_slice slice;
        TRY(view_slice_at(view, file_group, TL_NOW, a, &slice, err));
        if (!repair_missing_file(&slice, &(size_t){0})) continue;

        TRY(find_what_is_left(view, file_group, a, &slice, err));
        revives_rows |= view_slice_exists(&slice);
        VEC_PUSH(&scope->stand_ins, slice);
        VEC_PUSH(&scope->partitions, file_group->partition);
    }

    /* The lost commit may have moved a key to another partition, whose row must then win over the revived one. */
    for (size_t i = 0; revives_rows && scope->keys_are_global && i < view->count; i++)
        VEC_PUSH(&scope->partitions, view->at[i].partition);

    /* A service that ran since the timeline was read may have taken the files. */
    return scope->stand_ins.count ? tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err)
                                  : PARKA_OK;
}

static parka_status has_damage(const tbl_state *state, arena *a, bool *out, parka_error *err) {
    tbl_view view;
    *out = false;
    TRY(view_load_listed(state, NULL, a, &view, err));
    for (size_t i = 0; !*out && i < view.count; i++) {
        view_slice slice;
        TRY(view_slice_at(&view, &view.at[i], TL_NOW, a, &slice, err));
        *out = repair_missing_file(&slice, &(size_t){0});
    }
    return PARKA_OK;
}

parka_status repair_missing(service_run *run, parka_error *err) {
    arena a = {.mem = run->env->mem};
    locked_table locked;
    tbl_state *state = NULL;
    mdt_indexes dropped = 0;
    parka_commit reloaded;
    bool is_damaged;
    parka_status rc;

    TRY_DONE(locked_table_enter(run->table, &run->settings, NULL, &locked, err));
    if (!run->options.dry_run) TRY_DONE(recover_dead(&locked, false, NULL, err));
    TRY_DONE(locked_table_refresh(&locked, true, err));
    TRY_DONE(repair_tombstones(run, &locked, &a, err));
    TRY_DONE(has_damage(locked.state, &a, &is_damaged, err));
    if (!is_damaged) goto done;
    if (!run->options.dry_run) TRY_DONE(repair_drop_indexes(&locked, &a, &dropped, err));
    locked_table_leave(&locked);

    TRY_DONE(tbl_state_load(run->table, true, &state, err));
    TRY_DONE(repair_reload(run, state, choose_damaged, &a, &reloaded, err));

    TRY_DONE(locked_table_enter(run->table, &run->settings, NULL, &locked, err));
    rc = repair_build_indexes(&locked, dropped, err);

done:
    locked_table_leave(&locked);
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}
