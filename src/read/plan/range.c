/* Plans the queries over a range of commits: incremental, replaced rows and CDC. Only the partitions and file groups
 * that those commits name are looked at. */
#include "read/plan/plan.h"

typedef struct {
    read_plan *plan;
    size_t count;
    const tl_instant **commits; /* By completion. */
    bool *allowed;              /* For each file group of the view, whether the filter lets its partition through. */
} commit_range;

static int order_by_completion(const void *left, const void *right) {
    const tl_instant *a = *(const tl_instant *const *)left, *b = *(const tl_instant *const *)right;
    int order = strcmp(a->completed, b->completed);
    return order ? order : strcmp(a->requested, b->requested);
}

static tl_as_of query_as_of(const read_plan *plan, const char *time) {
    return (tl_as_of){.time = time, .by_completion = plan->query.by_completion};
}

/* Refuses a range that starts before the known commits, in a table whose archive was deleted. Such a table has files
 * of commits that no timeline lists. */
static parka_status check_history_is_known(read_plan *plan, parka_error *err) {
    const tl_timeline *timeline = &plan->state->timeline;
    const char *start = text_or(plan->query.start, "0");
    if (!timeline->first_active || tl_latest_write(timeline, (tl_as_of){.time = start})) return PARKA_OK;
    tbl_view whole;
    TRY(view_load(plan->state, NULL, &plan->a, &whole, err));
    /* A lost commit that only wrote logs may have left no trace of its own. */
    if (!view_has_unlisted_commit(&whole, plan->state->config.mor ? "0" : start)) return PARKA_OK;
    return view_refuse_cleaned(plan->state, "the archived timeline", err);
}

/* Loads the view of the partitions that the commits name. A blank commit names none, and may have written anywhere. */
static parka_status load_view(const commit_range *range, parka_error *err) {
    read_plan *plan = range->plan;
    for (size_t i = 0; i < range->count; i++) {
        if (tl_commit_is_blank(range->commits[i]->commit))
            return view_load(plan->state, NULL, &plan->a, &plan->view, err);
    }

    size_t count = 0;
    for (size_t i = 0; i < range->count; i++)
        count += range->commits[i]->commit->num_stats + range->commits[i]->commit->replaced.count;
    text_list partitions = {0};
    TRY(ARENA_NEW(&plan->a, partitions.at, count + 1, err));
    const char **next = partitions.at;
    for (size_t i = 0; i < range->count; i++) {
        const tl_commit *commit = range->commits[i]->commit;
        for (size_t j = 0; j < commit->num_stats; j++) *next++ = commit->stats[j].partition;
        for (size_t j = 0; j < commit->replaced.count; j++) *next++ = commit->replaced.at[j].partition;
    }

    sort_items(partitions.at, count, sizeof *partitions.at, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(partitions.at[i - 1], partitions.at[i]) != 0)
            partitions.at[partitions.count++] = partitions.at[i];
    }
    return view_load(plan->state, &partitions, &plan->a, &plan->view, err);
}

/* Finds the commits of the query's range, and loads their view. Clustering counts although it changes no row, since
 * it moves changed rows to other file groups. */
static parka_status open_range(read_plan *plan, commit_range *out, parka_error *err) {
    const tl_timeline *timeline = &plan->state->timeline;
    *out = (commit_range){.plan = plan};
    TRY(check_history_is_known(plan, err));
    TRY(ARENA_NEW(&plan->a, out->commits, timeline->count + 1, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->commit || !tl_sees(query_as_of(plan, plan->query.end), instant)) continue;
        if (plan->query.start && tl_sees(query_as_of(plan, plan->query.start), instant)) continue;
        if (!instant->commit->moves_rows_only || instant->commit->replaced.count) out->commits[out->count++] = instant;
    }

    sort_items(out->commits, out->count, sizeof *out->commits, order_by_completion);
    TRY(load_view(out, err));
    TRY(ARENA_NEW(&plan->a, out->allowed, plan->view.count + 1, err));
    bool allowed = true;
    for (size_t i = 0; i < plan->view.count; i++) {
        TRY(plan_allows(plan, &plan->view.at[i], &allowed, err));
        out->allowed[i] = allowed;
    }
    return PARKA_OK;
}

/* ---- Incremental ---- */

/* What the range's commits did to one file group. */
typedef struct {
    bool written, may_lose_keys;
    bool by_others;   /* Another engine wrote to it, and may have logged rows that lose. */
    view_slice after; /* Its slice at the end of the range. */
} touched_file_group;

parka_status plan_select_commits(read_plan *plan, text_list instants, parka_error *err) {
    col_array keys;
    sort_items(instants.at, instants.count, sizeof *instants.at, text_order);
    parka_status rc = col_init(plan->a.mem, &keymap_strings, &keys, err);
    for (size_t i = 0; !rc && i < instants.count; i++) rc = col_append_value(&keys, span_of_text(instants.at[i]), err);
    if (!rc) rc = keymap_add(&plan->commits, &keys, NULL, err);
    col_clear(&keys);
    plan->selection.commits = &plan->commits;
    return rc;
}

static parka_status note_commits(const commit_range *range, parka_error *err) {
    text_list times = {range->count, NULL};
    TRY(ARENA_NEW(&range->plan->a, times.at, times.count + 1, err));
    for (size_t i = 0; i < times.count; i++) times.at[i] = range->commits[i]->requested;
    return plan_select_commits(range->plan, times, err);
}

static void note_touched(const commit_range *range, touched_file_group *touched) {
    const tbl_view *view = &range->plan->view;
    for (size_t i = 0; i < range->count; i++) {
        const tl_commit *commit = range->commits[i]->commit;
        for (size_t j = 0; tl_commit_is_blank(commit) && j < view->count; j++)
            touched[j].written = touched[j].may_lose_keys = touched[j].by_others = true;
        for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
            const view_file_group *file_group = view_find(view, stat->partition, stat->file_id);
            if (!file_group) continue;
            touched[file_group - view->at].written = true;
            touched[file_group - view->at].by_others |= !commit->by_parka;
            touched[file_group - view->at].may_lose_keys |= stat->num_deletes || !commit->by_parka;
        }
        for (size_t j = 0; j < commit->replaced.count; j++) {
            const view_file_group *file_group =
                view_find(view, commit->replaced.at[j].partition, commit->replaced.at[j].file_id);
            if (file_group) touched[file_group - view->at].may_lose_keys = true;
        }
    }
}

/* If all that the range added to a slice is logs in which the writer saw every row win, those logs alone are the
 * answer. Then this cuts the slice down to them, and returns true. */
static bool drop_older_files(const read_plan *plan, view_slice *slice) {
    tl_as_of start = query_as_of(plan, plan->query.start);
    size_t older = 0;
    if (plan->state->config.partial || !slice->base ||
        !tl_sees_time(&plan->state->timeline, start, slice->base->instant))
        return false;

    const char *older_completed = "";
    for (; older < slice->num_logs && tl_sees_time(&plan->state->timeline, start, slice->logs[older]->instant);
         older++) {
        if (strcmp(slice->logs[older]->completed, older_completed) > 0) older_completed = slice->logs[older]->completed;
    }
    for (size_t i = older; i < slice->num_logs; i++) {
        const tl_instant *writer = slice->logs[i]->writer;
        if (!writer || !writer->commit->log_rows_won || tl_sees(start, writer)) return false;

        /* Under non-blocking concurrency an earlier log may complete later, and its rows were not compared. */
        if (strcmp(writer->completed, older_completed) < 0) return false;
    }

    if (tbl_logs_name_slices(&plan->state->config) || older == slice->num_logs) return false;
    slice->base = NULL;
    slice->logs += older;
    slice->num_logs -= older;
    return true;
}

/* Gives the split the file group's slice at the start of the range. If there is one, also gives it the slices in
 * which those keys may be at the end: the file group's own, and those of the partition that the range wrote to. */
static parka_status find_slices_around_range(read_plan *plan, const touched_file_group *touched,
                                             const view_file_group *file_group, scan_split *split, parka_error *err) {
    const view_file_group *first;
    size_t count = view_partition(&plan->view, file_group->partition, &first);
    TRY(view_slice_at(&plan->view, file_group, query_as_of(plan, plan->query.start), &plan->a, &split->before, err));
    TRY(view_check_slice(&plan->view, &split->before, err));
    if (!view_slice_exists(&split->before)) return PARKA_OK;
    TRY(ARENA_NEW(&plan->a, split->afters, count, err));
    split->afters[split->num_afters++] = &touched[file_group - plan->view.at].after;
    for (const view_file_group *other = first; other < first + count; other++) {
        const touched_file_group *written = &touched[other - plan->view.at];
        if (other != file_group && written->written && view_slice_exists(&written->after))
            split->afters[split->num_afters++] = &written->after;
    }
    return PARKA_OK;
}

static parka_status plan_removed(read_plan *plan, const touched_file_group *touched, const view_file_group *file_group,
                                 parka_error *err) {
    scan_split split = {.kind = SPLIT_REMOVED};
    TRY(find_slices_around_range(plan, touched, file_group, &split, err));
    if (!split.num_afters) return PARKA_OK;
    VEC_PUSH(&plan->splits, split);

    const tbl_config *config = &plan->state->config;
    scan_split unstamped = {.kind = SPLIT_UNSTAMPED, .before = split.before, .after = *split.afters[0]};
    bool has_logs = config->mor || split.before.num_logs || unstamped.after.num_logs; /* Its type may have changed. */
    bool may_be_unstamped = config->event_time && has_logs && (config->partial || split.before.num_logs);
    if (may_be_unstamped && touched[file_group - plan->view.at].by_others && view_slice_exists(&unstamped.after))
        VEC_PUSH(&plan->splits, unstamped);
    return PARKA_OK;
}

/* Gives, for each file group of the view, what the range did to it. */
static parka_status open_touched(read_plan *plan, commit_range *range, touched_file_group **out, parka_error *err) {
    if (!plan->state->config.has_meta_columns) {
        return err_set(
            err, PARKA_UNSUPPORTED,
            "an incremental query needs _hoodie_commit_time, and this table has no meta columns; a CDC query works");
    }

    touched_file_group *touched;
    TRY(open_range(plan, range, err));
    TRY(ARENA_NEW(&plan->a, touched, plan->view.count + 1, err));
    note_touched(range, touched);
    for (size_t i = 0; i < plan->view.count; i++) {
        TRY(view_slice_at(&plan->view, &plan->view.at[i], query_as_of(plan, plan->query.end), &plan->a,
                          &touched[i].after, err));
        if (range->allowed[i] && touched[i].written) TRY(view_check_slice(&plan->view, &touched[i].after, err));
    }
    *out = touched;
    return PARKA_OK;
}

static parka_status check_replaced_files_remain(const commit_range *range, parka_error *err) {
    for (size_t i = 0; i < range->count; i++) {
        if (view_lacks_replaced(&range->plan->view, range->commits[i]->commit))
            return view_refuse_cleaned(range->plan->state, "a replaced file group", err);
    }
    return PARKA_OK;
}

/* The splits of removed keys come first. A consumer that upserts the result into a table with a global index then
 * keeps a row that moved to another partition. */
parka_status plan_incremental(read_plan *plan, parka_error *err) {
    commit_range range;
    touched_file_group *touched;
    TRY(open_touched(plan, &range, &touched, err));
    TRY(note_commits(&range, err));
    if (plan->query.deletes) TRY(check_replaced_files_remain(&range, err));
    for (size_t i = 0; plan->query.deletes && i < plan->view.count; i++) {
        if (range.allowed[i] && touched[i].may_lose_keys) TRY(plan_removed(plan, touched, &plan->view.at[i], err));
    }

    for (size_t i = 0; i < plan->view.count; i++) {
        if (!range.allowed[i] || !touched[i].written) continue;
        scan_split split = {.kind = SPLIT_ROWS, .after = touched[i].after};
        plan->bases_skipped += drop_older_files(plan, &split.after);
        if (view_slice_exists(&split.after)) VEC_PUSH(&plan->splits, split);
    }

    return PARKA_OK;
}

parka_status plan_replaced(read_plan *plan, parka_error *err) {
    if (plan->state->config.partial)
        return err_set(err, PARKA_UNSUPPORTED,
                       "a query of replaced rows cannot follow a partial update mode; a CDC query works");
    commit_range range;
    touched_file_group *touched;
    TRY(open_touched(plan, &range, &touched, err));
    if (!plan->query.start) return PARKA_OK;
    TRY(check_replaced_files_remain(&range, err));
    for (size_t i = 0; i < plan->view.count; i++) {
        scan_split split = {.kind = SPLIT_REPLACED};
        if (!range.allowed[i] || (!touched[i].may_lose_keys && !touched[i].written)) continue;
        TRY(find_slices_around_range(plan, touched, &plan->view.at[i], &split, err));
        if (!split.num_afters) continue;
        split.after = touched[i].after;
        view_slice logs = split.after;
        if (drop_older_files(plan, &logs)) split.num_afters = 0; /* Each key in those logs lost its row. */
        VEC_PUSH(&plan->splits, split);
    }
    return PARKA_OK;
}

/* ---- CDC ---- */

static bool wants_meta(const read_plan *plan) {
    for (size_t i = 0; i < META_COUNT; i++) {
        if (col_set_has(&plan->selection.columns, i)) return true;
    }
    return false;
}

/* Plans what one commit changed in one file group. `stat` is NULL if the commit replaced the file group, or is blank
 * and may have written to it. */
static parka_status plan_change(const commit_range *range, const tl_instant *instant, const tl_file_group_id *id,
                                const tl_write_stat *stat, split_changes gives, parka_error *err) {
    read_plan *plan = range->plan;
    const view_file_group *file_group = view_find(&plan->view, id->partition, id->file_id);
    if (!stat && view_lacks_past_of(&plan->view, instant->commit, id))
        return view_refuse_cleaned(plan->state, "a replaced file group", err);
    if (!file_group || !range->allowed[file_group - plan->view.at]) return PARKA_OK;

    scan_split split = {.kind = SPLIT_CHANGED, .gives = gives, .instant = instant->requested};
    TRY(view_slice_at(&plan->view, file_group, (tl_as_of){instant->completed, true, true}, &plan->a, &split.before,
                      err));
    TRY(view_slice_at(&plan->view, file_group, (tl_as_of){instant->completed, true, false}, &plan->a, &split.after,
                      err));

    /* Change files have no meta columns, so a query that wants those compares the slices. */
    bool logged =
        stat && stat->num_cdc_files && split.after.base && split.after.base->writer == instant && !wants_meta(plan);
    if (logged) split.logged = stat;
    if (!logged || plan->state->config.cdc_mode == CDC_KEY_ONLY) TRY(view_check_slice(&plan->view, &split.before, err));
    TRY(view_check_slice(&plan->view, &split.after, err));
    if (!logged && !view_slice_exists(&split.before)) split.kind = SPLIT_INSERTED;
    if (!view_slice_exists(&split.after)) split.kind = SPLIT_DELETED;
    VEC_PUSH(&plan->splits, split);
    return PARKA_OK;
}

/* Whether a row may have left one partition for another. Only parka's commits count such rows. */
static bool may_move_rows(const tl_commit *commit) {
    if (commit->num_moved >= 0) return commit->num_moved > 0;
    return commit->num_stats && strcmp(commit->stats->partition, commit->stats[commit->num_stats - 1].partition) != 0;
}

/* Plans the file groups in which the commit deleted rows if `deletes` is set, and otherwise the rest. A file group
 * that may both lose and gain a moving row is planned in both calls: its deletes in the first, and its other changes
 * in the second. */
static parka_status plan_written_file_groups(const commit_range *range, const tl_instant *instant, bool deletes,
                                             parka_error *err) {
    const tl_commit *commit = instant->commit;
    const tl_write_stat *end = commit->stats + commit->num_stats;
    for (const tl_write_stat *stat = commit->stats, *next; stat < end; stat = next) {
        bool loses_rows = false, gains_rows = false;
        for (next = stat; next < end && !tl_file_group_order(stat, next); next++) {
            loses_rows |= next->num_deletes > 0;
            gains_rows |= next->num_inserts > 0 || !commit->by_parka;
        }
        if (tl_file_groups_have(&commit->replaced, stat->partition, stat->file_id)) continue;

        bool in_two_halves = loses_rows && gains_rows && may_move_rows(commit);
        if (!in_two_halves && loses_rows != deletes) continue;
        split_changes half = deletes ? GIVES_DELETES : GIVES_OTHERS;
        tl_file_group_id id = {stat->partition, stat->file_id};
        TRY(plan_change(range, instant, &id, stat, in_two_halves ? half : GIVES_ALL, err));
    }
    return PARKA_OK;
}

/* Splits are in commit order, and the deletes of an overwrite or a move come before its inserts, so that a consumer
 * can replay the changes. */
parka_status plan_cdc(read_plan *plan, parka_error *err) {
    commit_range range;
    TRY(open_range(plan, &range, err));
    for (size_t i = 0; i < range.count; i++) {
        const tl_instant *instant = range.commits[i];
        const tl_commit *commit = instant->commit;
        if (commit->moves_rows_only) continue;
        for (size_t j = 0; tl_commit_is_blank(commit) && j < plan->view.count; j++) {
            tl_file_group_id id = {plan->view.at[j].partition, plan->view.at[j].file_id};
            TRY(plan_change(&range, instant, &id, NULL, GIVES_ALL, err));
        }
        for (size_t j = 0; j < commit->replaced.count; j++)
            TRY(plan_change(&range, instant, &commit->replaced.at[j], NULL, GIVES_ALL, err));
        TRY(plan_written_file_groups(&range, instant, true, err));
        TRY(plan_written_file_groups(&range, instant, false, err));
    }
    return PARKA_OK;
}
