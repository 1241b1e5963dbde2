#include "write/tag/all.h"

#include "column/cast/measure.h"
#include "index/uniqueness.h"
#include "table/files/closed.h"
#include "table/timeline/time/future.h"
#include "write/overlap.h"
#include "write/partial_upsert.h"
#include "write/stage/aliases.h"
#include "write/steps.h"
#include "write/tombstones.h"

static const write_input no_input;

/* Lists the partitions that the write has rows for, names in its options, or drops: sorted, and each once. */
static parka_status list_partitions(write_plan *plan, const text_list *dropped, parka_error *err) {
    const staged_input *staged = plan->staged;
    size_t count = staged->names_no_partition ? plan->view.count * staged->inputs.count : staged->inputs.count;
    if (dropped) count = dropped->count;
    TRY(ARENA_NEW(&plan->a, plan->partitions, count + staged->options.num_partitions + 1, err));
    for (size_t i = 0; i < count; i++) {
        const write_input *input = dropped ? &no_input : staged->inputs.at[staged->names_no_partition ? 0 : i];
        const char *path = staged->names_no_partition ? plan->view.at[i].partition : input->path;
        plan->partitions[i] =
            (write_partition){.path = dropped ? dropped->at[i] : path, .input = input, .inserts = &no_input.input};
    }

    sort_items(plan->partitions, count, sizeof *plan->partitions, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(plan->partitions[i - 1].path, plan->partitions[i].path) != 0)
            plan->partitions[plan->num_partitions++] = plan->partitions[i];
    }

    /* A partition that the options name is listed even if it has no rows. */
    text_list emptied = {staged->options.num_partitions, (const char **)staged->options.partitions};
    for (size_t i = 0, with_rows = plan->num_partitions; i < emptied.count; i++) {
        if (bsearch(&emptied.at[i], plan->partitions, with_rows, sizeof *plan->partitions, text_order) ||
            text_list_has((text_list){i, emptied.at}, emptied.at[i]))
            continue;
        plan->partitions[plan->num_partitions++] =
            (write_partition){.path = emptied.at[i], .input = &no_input, .inserts = &no_input.input};
    }
    if (emptied.count) sort_items(plan->partitions, plan->num_partitions, sizeof *plan->partitions, text_order);
    return PARKA_OK;
}

/* For KEY_SCOPE_TABLE: lists the partitions of the input, and the table's others, which have to be searched. */
static parka_status list_all_partitions(write_plan *plan, parka_error *err) {
    const staged_input *staged = plan->staged;
    write_partition *at;
    size_t count = 0;
    TRY(ARENA_NEW(&plan->a, at, staged->inputs.count + plan->view.count, err));
    for (size_t i = 0; i < staged->inputs.count; i++) {
        const write_input *input = staged->inputs.at[i];
        if (input != staged->mixed) at[count++] = (write_partition){.path = input->path, .input = input};
    }

    size_t named = count;
    text_list emptied = {staged->options.num_partitions, (const char **)staged->options.partitions};
    sort_items(at, named, sizeof *at, text_order);
    for (size_t i = 0; staged->options.mode != PARKA_OVERWRITE && i < plan->view.count; i++) {
        const char *path = plan->view.at[i].partition;
        if ((i && !strcmp(plan->view.at[i - 1].partition, path)) || bsearch(&path, at, named, sizeof *at, text_order))
            continue;
        at[count++] =
            (write_partition){.path = path, .input = &no_input, .only_searched = !text_list_has(emptied, path)};
    }

    /* An empty table has no partition, and such rows name none. They still have to be tagged, if only to be refused. */
    if (!count && staged->partial.lacks_partition) at[count++] = (write_partition){.path = "", .input = &no_input};

    sort_items(at, count, sizeof *at, text_order);
    plan->partitions = at;
    plan->num_partitions = count;
    return PARKA_OK;
}

static parka_status load_view(write_plan *plan, const text_list *dropped, parka_error *err) {
    const staged_input *staged = plan->staged;
    if (staged->scope == KEY_SCOPE_TABLE || staged->names_no_partition || staged->options.mode == PARKA_OVERWRITE) {
        TRY(view_load(plan->target->state, NULL, &plan->a, &plan->view, err));
        return staged->scope == KEY_SCOPE_TABLE ? list_all_partitions(plan, err) : list_partitions(plan, dropped, err);
    }
    TRY(list_partitions(plan, dropped, err));
    text_list paths = {plan->num_partitions, NULL};
    TRY(ARENA_NEW(&plan->a, paths.at, paths.count + 1, err));
    for (size_t i = 0; i < paths.count; i++) paths.at[i] = plan->partitions[i].path;
    return view_load(plan->target->state, &paths, &plan->a, &plan->view, err);
}

static parka_status live_slice(write_plan *plan, const view_file_group *file_group, view_slice *out, parka_error *err) {
    TRY(view_slice_at(&plan->view, file_group, TL_NOW, &plan->a, out, err));
    view_slice_use_compacted_log(out);
    return view_check_slice(&plan->view, out, err);
}

static parka_status list_file_groups(write_plan *plan, write_partition *partition, parka_error *err) {
    const view_file_group *first;
    size_t count = view_partition(&plan->view, partition->path, &first);
    TRY(ARENA_NEW(&plan->a, partition->file_groups, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        write_file_group *file_group = &partition->file_groups[partition->num_file_groups];
        file_group->row_group_ends.mem = plan->target->env->mem;
        TRY(live_slice(plan, &first[i], &file_group->slice, err));
        file_group->rewrites = tl_file_groups_have(&plan->staged->renewed, partition->path, first[i].file_id);
        partition->num_file_groups += view_slice_exists(&file_group->slice);
    }
    return PARKA_OK;
}

static bool replaces_some_of(const tl_file_group_ids *replaced, const char *partition) {
    for (size_t i = 0; i < replaced->count; i++) {
        if (!strcmp(replaced->at[i].partition, partition)) return true;
    }
    return false;
}

/* Other engines read the closing files that earlier overwrites left, and may fail on a column that now has an unrelated
 * type. So those file groups are replaced once more, which gives them closing files with the new columns. */
static parka_status replace_closed_file_groups(write_job *job, parka_error *err) {
    tl_file_group_ids *replaced = &job->target.commit.replaced;
    tl_file_group_id *all;
    tbl_view view;
    TRY(view_load_listed(job->target.state, NULL, &job->plan.a, &view, err));
    TRY(ARENA_NEW(&job->plan.a, all, replaced->count + view.count + 1, err));
    replaced->at = memcpy(all, replaced->at, replaced->count * sizeof *all);

    for (const view_file_group *file_group = view.at; file_group < view.at + view.count; file_group++) {
        const view_file *closing = file_group->replaced_by ? view_closing_file(file_group) : NULL;
        if (closing && !closing->missing)
            all[replaced->count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
    }
    sort_items(all, replaced->count, sizeof *all, tl_file_group_order);
    return PARKA_OK;
}

/* The view holds just the partitions that are replaced, and those that are only searched. */
static parka_status list_replaced(write_job *job, const text_list *dropped, parka_error *err) {
    write_plan *plan = &job->plan;
    tl_file_group_ids *replaced = &job->target.commit.replaced;
    view_slice *slices;
    tl_time horizon = future_horizon(job->target.state);
    TRY(ARENA_NEW(&plan->a, replaced->at, plan->view.count + 1, err));
    TRY(ARENA_NEW(&plan->a, slices, plan->view.count + 1, err));

    for (const view_file_group *file_group = plan->view.at; file_group < plan->view.at + plan->view.count;
         file_group++) {
        const write_partition *partition = write_plan_partition(plan, file_group->partition);
        if (partition && partition->only_searched) continue;
        if (job->staged.reloads) {
            /* Its files may be gone. If a commit from the future replaced it, it must stay so once that
             * is discarded. */
            if (!file_group->replaced_by || future_has(&horizon, file_group->replaced_by))
                replaced->at[replaced->count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
            continue;
        }
        TRY(live_slice(plan, file_group, &slices[replaced->count], err));
        if (view_slice_exists(&slices[replaced->count]))
            replaced->at[replaced->count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
    }

    for (size_t i = 0; dropped && i < dropped->count; i++) {
        if (!replaces_some_of(replaced, dropped->at[i]))
            return err_set(err, PARKA_BAD_INPUT, "the table has no partition '%s'; `parka files` lists their names",
                           dropped->at[i]);
    }
    if (job->staged.reloads) return PARKA_OK;
    for (size_t i = 0; i < replaced->count; i++) TRY(aliases_check_replaced(plan, &slices[i], err));
    TRY(job->steps->count_replaced(job, slices, replaced->count, err));

    bool has_new_columns = job->staged.options.replace_schema &&
                           !col_same_columns(&job->target.schema.user, &job->target.table_schema.user);
    return has_new_columns ? replace_closed_file_groups(job, err) : PARKA_OK;
}

static void count_late_rows(const write_plan *plan) {
    write_target *target = plan->target;
    bool may_have_late_rows = false;
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        target->commit.num_late += p->late;
        target->commit.num_moved += p->moved;
        for (size_t i = 0; i < p->num_file_groups; i++) may_have_late_rows |= p->file_groups[i].may_have_late_rows;
    }
    target->commit.log_rows_won &= !may_have_late_rows;
    if (may_have_late_rows) target->commit.num_late = -1;
}

static parka_status tag_inputs(write_job *job, const text_list *dropped, parka_error *err) {
    static const tl_operation operations[] = {OPERATION_UPSERT, OPERATION_INSERT, OPERATION_INSERT_OVERWRITE_TABLE,
                                              OPERATION_INSERT_OVERWRITE, OPERATION_DELETE};
    write_target *target = &job->target;
    const staged_input *staged = &job->staged;
    write_plan *plan = &job->plan;
    target_begin_commit(target, dropped ? OPERATION_DELETE_PARTITION : operations[staged->options.mode]);
    target->commit.log_rows_won = target->state->config.mor;

    TRY(pending_load(target->state, &plan->a, &plan->pending, err));
    TRY(tombstones_begin(plan, err));
    TRY(load_view(plan, dropped, err));

    progress_enter_phase(&target->progress, "locating", plan->num_partitions);
    if (staged_replaces(staged)) TRY(list_replaced(job, dropped, err));
    for (size_t i = 0; i < plan->num_partitions; i++) {
        if (!staged_replaces(staged) || plan->partitions[i].only_searched)
            TRY(list_file_groups(plan, &plan->partitions[i], err));
    }
    if (!dropped) TRY(job->steps->tag(job, err));
    count_late_rows(plan);
    return overlap_check_plan(plan, err);
}

/* Most writes move no row and repeat no key in another partition. So each partition is tagged by itself, side by
 * side, and only the keys that were absent are looked for elsewhere. If one is found, all partitions are tagged
 * together. */
static parka_status tag_in_scope(write_job *job, const text_list *dropped, parka_error *err) {
    staged_input *staged = &job->staged;
    staged->keys_are_unique =
        staged->scope != KEY_SCOPE_PARTITION && uniqueness_of(job->target.state) == UNIQUENESS_PROVEN;
    if (staged->scope != KEY_SCOPE_HOME_FIRST) return tag_inputs(job, dropped, err);

    bool crosses = !staged_may_stop_at_home(staged);
    if (!crosses) {
        parka_status rc = tag_inputs(job, dropped, err);
        /* A row that is refused here may follow its key's delete in another partition's input, or be completed by a
         * row that is stored there. */
        crosses = rc == PARKA_BAD_INPUT && (staged->has_flag || staged->partial.is_lacking);
        if (!rc) rc = absent_keys_cross(&job->plan, job_absent_finder(job), &crosses, err);
        if (!crosses) return rc;
    }
    write_plan_clear_partitions(&job->plan);
    TRY(job->steps->mix_inputs(job, err));
    return tag_inputs(job, dropped, err);
}

parka_status tag_all(write_job *job, const text_list *dropped, parka_error *err) {
    TRY(partial_logs_renew(&job->staged, err));
    TRY(tag_in_scope(job, dropped, err));
    if (!partial_upsert_needs_completing(&job->plan)) return PARKA_OK;

    job->staged.partial.skips_stored_values = false;
    write_plan_clear_partitions(&job->plan);
    return tag_in_scope(job, dropped, err);
}
