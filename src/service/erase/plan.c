#include "service/erase/plan.h"

#include "datafile/key_format_check.h"
#include "index/lookup.h"
#include "service/retain/orphans.h"
#include "table/files/totals.h"
#include "table/timeline/time/as_of.h"

/* ---- The files ---- */

static bool is_in_slice(const view_slice *slice, const view_file *file) {
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (slice->logs[i] == file) return true;
    }
    return file == slice->base || file == slice->compacted_log;
}

typedef VEC(const char *) path_list;

/* Adds a file group's files to the plan, and their paths to `paths`. */
static parka_status add_file_group(erase_plan *plan, size_t index, path_list *paths, parka_error *err) {
    const view_file_group *file_group = &plan->view.at[index];
    erase_file_group *entry = &plan->file_groups[index];
    *entry = (erase_file_group){.first_file = plan->num_files};

    for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++) {
        const char *path = store_join(&plan->a, file->partition, file->name);
        if (!path) return err_memory(err);
        VEC_PUSH(paths, path);
        if (file->missing) continue;
        plan->files[plan->num_files++] =
            (erase_file){file, file_group, .is_live = is_in_slice(&plan->live[index], file)};
        entry->num_files++;
    }
    return VEC_STATUS(paths, err);
}

/* Adds a file that is not in the view, unless it belongs to a write that the plan did not see complete. `now` was
 * read after the files were listed. */
static parka_status add_stray(erase_plan *plan, const listed_file *listed, const tl_timeline *now, parka_error *err) {
    view_file *file;
    TRY(ARENA_NEW(&plan->a, file, 1, err));
    *file = (view_file){.partition = listed->partition, .name = listed->name, .kind = listed->parts.kind};
    file->size = listed->size;
    file->file_id = arena_strndup(&plan->a, listed->parts.file_id.at, listed->parts.file_id.size);
    file->instant = file->completed = arena_strndup(&plan->a, listed->parts.instant.at, listed->parts.instant.size);
    if (!file->file_id || !file->instant) return err_memory(err);

    /* A log before version 8 bears its slice's instant. The view leaves one out only while its writer is at work. */
    bool is_old_log = file->kind == FILE_LOG && tbl_logs_name_slices(&plan->state->config);
    if (is_old_log && view_find(&plan->view, file->partition, file->file_id)) return PARKA_OK;
    const tl_instant *seen = tl_find_write(&plan->state->timeline, file->instant);
    if (seen ? !seen->completed : tl_find_write(now, file->instant) != NULL) return PARKA_OK;

    plan->files[plan->num_files++] = (erase_file){.file = file};
    return PARKA_OK;
}

static parka_status list_files(erase_plan *plan, parka_error *err) {
    const tbl_state *state = plan->state;
    path_list owned = {.mem = plan->a.mem};
    file_listing listed;
    tl_timeline now;
    parka_status rc = PARKA_OK;

    TRY(tbl_list_files(state, NULL, true, &plan->a, &listed, err));
    TRY(tl_list(state->env, &state->config, &plan->a, &now, err));

    size_t most = listed.count + 1;
    for (const view_file_group *file_group = plan->view.at; file_group < plan->view.at + plan->view.count; file_group++)
        most += file_group->num_bases + file_group->num_logs + file_group->num_changes;
    TRY(ARENA_NEW(&plan->a, plan->files, most, err));
    TRY(ARENA_NEW(&plan->a, plan->file_groups, plan->view.count + 1, err));
    for (size_t i = 0; i < plan->view.count; i++) TRY_DONE(add_file_group(plan, i, &owned, err));

    sort_items(owned.at, owned.count, sizeof *owned.at, text_order);
    for (const listed_file *file = listed.at; file < listed.at + listed.count; file++) {
        const char *path = store_join(&plan->a, file->partition, file->name);
        TRY_DONE(path ? PARKA_OK : err_memory(err));
        if (!owned.count || !bsearch(&path, owned.at, owned.count, sizeof path, text_order))
            TRY_DONE(add_stray(plan, file, &now, err));
    }

done:
    VEC_CLEAR(&owned);
    return rc;
}

/* ---- The passes over them ---- */

static parka_status poll_progress(erase_plan *plan, parka_error *err) {
    TRY(progress_poll_now(&plan->progress, err));
    progress_step(&plan->progress);
    return PARKA_OK;
}

typedef parka_status file_search_fn(erase_plan *plan, erase_file *file, parka_error *err);

/* An old file that does not decode cannot be shown to be free of the rows, so it goes. */
static parka_status search_file(erase_plan *plan, erase_file *file, file_search_fn *search, parka_error *err) {
    parka_error problem;
    TRY(poll_progress(plan, err));
    parka_status rc = search(plan, file, &problem);
    if (!rc || (!file->is_live && rc == PARKA_HISTORY_CLEANED)) return PARKA_OK;
    if (file->is_live || rc != PARKA_CORRUPT) return err_set(err, rc, "%s", problem.message);
    file->goes = true;
    return PARKA_OK;
}

static parka_status find_matches(void *self, size_t index, parka_error *err) {
    erase_plan *plan = self;
    return search_file(plan, &plan->files[index], erase_find_matches, err);
}

static parka_status find_keys(void *self, size_t index, parka_error *err) {
    erase_plan *plan = self;
    bool may_have_namesakes = !plan->keys_are_table_wide && plan->state->config.partition_fields.count;
    if (plan->files[index].goes && !may_have_namesakes) return PARKA_OK;
    return search_file(plan, &plan->files[index], erase_find_keys, err);
}

static parka_status find_survivors(void *self, size_t index, parka_error *err) {
    erase_plan *plan = self;
    TRY(poll_progress(plan, err));
    return erase_find_survivors(plan, index, err);
}

/* As in search_file. Returns false if the slice is live, and so cannot go. */
static bool give_up_slice(erase_plan *plan, const view_slice *slice) {
    size_t index = (size_t)(slice->group - plan->view.at);
    erase_file *files = plan->files + plan->file_groups[index].first_file;
    bool is_old = false;
    for (erase_file *file = files; file < files + plan->file_groups[index].num_files; file++) {
        bool is_in_slice = file->file == slice->base;
        for (size_t i = 0; i < slice->num_logs; i++) is_in_slice |= file->file == slice->logs[i];
        if (is_in_slice && !file->is_live) file->goes = is_old = true;
    }
    return is_old;
}

/* Searches the merged rows of the slice as it was just before `completed`, if all its files are left. */
static parka_status search_before(erase_plan *plan, const view_file_group *file_group, const char *completed, arena *a,
                                  parka_error *err) {
    view_slice slice;
    TRY(view_slice_at(&plan->view, file_group, (tl_as_of){completed, true, true}, a, &slice, err));
    for (size_t i = 0; i < slice.num_logs; i++) {
        if (slice.logs[i]->missing) return PARKA_OK;
    }
    if (!slice.num_logs || (slice.base && slice.base->missing)) return PARKA_OK;

    parka_status rc = erase_find_merged_matches(plan, &slice, err);
    return rc == PARKA_CORRUPT && give_up_slice(plan, &slice) ? PARKA_OK : rc;
}

/* Under partial updates a merged row may match although none of its parts does. This searches a file group's rows as
 * they are now, and as they were before each commit that may have ended one. */
static parka_status find_merged_matches(void *self, size_t index, parka_error *err) {
    erase_plan *plan = self;
    const view_file_group *file_group = &plan->view.at[index];
    const erase_file *files = plan->files + plan->file_groups[index].first_file,
                     *end = files + plan->file_groups[index].num_files;
    bool is_partial = plan->state->config.partial != PARTIAL_NONE;
    for (const erase_file *file = files; file < end; file++) is_partial |= file->has_partial_rows;
    if (!is_partial || !file_group->num_logs) return PARKA_OK;

    arena a = {.mem = plan->a.mem};
    parka_status rc =
        search_before(plan, file_group, file_group->replaced_by ? file_group->replaced_by->completed : NULL, &a, err);
    for (const erase_file *file = files; !rc && file < end; file++) {
        if (file->file->kind == FILE_BASE || file->has_deletes)
            rc = search_before(plan, file_group, file->file->completed, &a, err);
    }
    arena_clear(&a);
    return rc;
}

/* Release 0.1.0 carried dictionaries, bounds and filters from one base file into the next, along with the values of
 * rows that were gone. Such a file is free of the erased rows only if the file before it is too, and is still there
 * to prove it. */
static void mark_residue(erase_plan *plan, size_t index) {
    const view_file_group *file_group = &plan->view.at[index];
    erase_file *file = plan->files + plan->file_groups[index].first_file,
               *end = file + plan->file_groups[index].num_files;
    const tl_write_stat *first = file_group->num_bases ? file_group->bases->stat : NULL;
    bool inherits = !first || first->prev_commit;

    for (const view_file *base = file_group->bases; base < file_group->logs; base++) {
        if (file == end || file->file != base) {
            inherits = true;
            continue;
        }
        file->goes |= inherits && file->may_hold_residue;
        inherits = file++->goes;
    }
}

static bool has_lost_or_going_files(const erase_plan *plan, size_t index) {
    const view_file_group *file_group = &plan->view.at[index];
    const erase_file *files = plan->files + plan->file_groups[index].first_file;
    bool has =
        plan->file_groups[index].num_files < file_group->num_bases + file_group->num_logs + file_group->num_changes ||
        !file_group->num_bases || !file_group->bases->stat || file_group->bases->stat->prev_commit;
    for (size_t i = 0; i < plan->file_groups[index].num_files; i++)
        has |= files[i].goes && files[i].file->kind != FILE_CHANGES;
    return has;
}

/* Decides on a file group's change files, and on whether it needs a new base file. A change file is of no use
 * without its base file, and has no row that the file group's other files never had. */
static void decide_file_group(erase_plan *plan, size_t index) {
    erase_file_group *file_group = &plan->file_groups[index];
    erase_file *files = plan->files + file_group->first_file, *end = files + file_group->num_files;
    mark_residue(plan, index);
    bool may_have_rows = has_lost_or_going_files(plan, index);
    for (erase_file *file = files; file < end; file++) {
        if (file->file->kind == FILE_CHANGES) file->goes &= may_have_rows;
        file_group->is_renewed |= file->goes && file->is_live;
        for (const erase_file *base = files; file->file->kind == FILE_CHANGES && base < file; base++)
            file->goes |=
                base->goes && base->file->kind == FILE_BASE && !strcmp(base->file->instant, file->file->instant);
    }
}

static parka_status search(erase_plan *plan, parka_error *err) {
    thread_pool *pool = plan->run->env->pool;
    TRY(pool_for(pool, plan->num_files, find_matches, plan, err));
    if (plan->has_keys) {
        TRY(pool_for(pool, plan->view.count, find_merged_matches, plan, err));
        TRY(erase_find_named_keys(plan, err));
    }

    if (keymap_count(&plan->subjects->keys)) {
        bool found_moves;
        erase_key_set_settle(&plan->subjects->places);
        TRY(pool_for(pool, plan->view.count, find_survivors, plan, err));
        erase_key_set_settle(&plan->survivors);
        TRY(pool_for(pool, plan->num_files, find_keys, plan, err));
        TRY(erase_follow_moves(plan, &found_moves, err));
        if (found_moves) TRY(pool_for(pool, plan->num_files, find_keys, plan, err));
    }
    for (size_t i = 0; i < plan->view.count; i++) decide_file_group(plan, i);

    for (erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        file->is_spared =
            file->goes && !file->file_group && orphans_is_copy(&plan->view, file->file->partition, file->file->file_id);
        file->goes &= !file->is_spared;
    }
    return PARKA_OK;
}

/* ---- The plan ---- */

/* Adds the way out to the refusal `rc` of a filter, if an earlier schema has the columns that it names. */
static parka_status explain_refused_filter(erase_plan *plan, const char *filter, parka_status rc, parka_error *err) {
    const tl_timeline *timeline = &plan->state->timeline;
    const char *tried = NULL;
    for (size_t i = timeline->count; rc != PARKA_NO_MEMORY && i-- > 0;) {
        const tl_instant *instant = &timeline->at[i];
        tbl_schema earlier;
        expr *parsed;
        if (!instant->commit || !instant->commit->schema || text_equal(instant->commit->schema, tried)) continue;
        tried = instant->commit->schema;
        if (schema_load(plan->state, as_of_commit(instant), &plan->a, &earlier, NULL)) continue;
        if (expr_parse(plan->a.mem, filter, &earlier.full, &parsed, NULL)) continue;

        expr_free(parsed);
        return err_wrap(err, rc,
                        "the filter fits only earlier columns, as of the commit %s, whose values history may still "
                        "hold; find the rows' keys with `parka read --as-of`, and erase by key",
                        instant->requested);
    }
    return rc;
}

static parka_status bind_filter(erase_plan *plan, const char *filter, parka_error *err) {
    const col_field *full = &plan->schema.full;
    read_selection *selection = &plan->selection;
    parka_status rc = expr_parse(plan->a.mem, filter, full, &plan->filter, err);
    if (rc) return explain_refused_filter(plan, filter, rc, err);

    TRY(col_set_init(&plan->a, full->num_children, &selection->filter_columns, err));
    TRY(col_set_init(&plan->a, full->num_children, &selection->columns, err));

    selection->filter = plan->filter;
    for (size_t i = 0; i < full->num_children; i++) {
        if (expr_uses(plan->filter, i)) col_set_add(&selection->filter_columns, i);
    }
    col_set_add_all(&selection->columns, &plan->keys.stored_columns);
    return PARKA_OK;
}

static parka_status open_table(erase_plan *plan, parka_error *err) {
    parka_table *table = plan->run->table;
    tbl_index index;
    TRY(tbl_state_load(table, true, &plan->state, err));
    const tbl_config *config = &plan->state->config;
    TRY(schema_load(plan->state, TL_NOW, &plan->a, &plan->schema, err));
    TRY(keys_bind(config, &plan->schema, &plan->a, &plan->keys, err));
    plan->context = (read_context){&table->env, plan->state, &plan->schema, &plan->keys, .nulls_misfits = true};
    plan->has_keys = config->has_meta_columns || config->key_fields.count;
    if (config->key_fields.count) TRY(key_format_check(plan->state, &plan->schema, &plan->keys, err));

    TRY(index_settle(&table->options, config, &index, err));
    plan->keys_are_table_wide = index.global;
    TRY(view_load_listed(plan->state, NULL, &plan->a, &plan->view, err));
    return view_live_slices(&plan->view, &plan->a, &plan->live, err);
}

parka_status erase_plan_make(service_run *run, const char *filter, erase_subjects *subjects, erase_plan *out,
                             parka_error *err) {
    mem_pool *mem = run->env->mem;
    *out = (erase_plan){run, subjects, {.mem = mem}, .survivors.items.mem = mem, .namesakes.items.mem = mem};
    pthread_mutex_init(&out->lock, NULL);
    TRY(open_table(out, err));
    TRY(bind_filter(out, filter, err));
    TRY(list_files(out, err));

    out->progress = progress_start(run->options.progress, run->options.progress_data, "reading", ERASE_CANCELLED);
    out->progress.steps = 2 * out->num_files + out->view.count;
    return search(out, err);
}

void erase_plan_clear(erase_plan *plan) {
    if (!plan->run) return;
    expr_free(plan->filter);
    VEC_CLEAR(&plan->survivors.items);
    VEC_CLEAR(&plan->namesakes.items);
    arena_clear(&plan->a);
    tbl_state_release(plan->state);
    pthread_mutex_destroy(&plan->lock);
    *plan = (erase_plan){0};
}
