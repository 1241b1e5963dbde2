#include "read/plan/plan.h"

#include "metadata/file_list.h"
#include "read/plan/key_lookup.h"
#include "read/slice/retypes.h"

parka_status plan_allows(read_plan *plan, const view_file_group *file_group, bool *allowed, parka_error *err) {
    if (file_group > plan->view.at && !strcmp(file_group[-1].partition, file_group->partition)) return PARKA_OK;
    TRY(selection_allows_partition(plan->shape.filter, &plan->context, file_group->partition, allowed, err));
    plan->partitions_read += *allowed;
    plan->partitions_skipped += !*allowed;
    return PARKA_OK;
}

/* Whether the files that the table had at `as_of` can no longer be told. That happens if a file group replaced since
 * then is gone, or if the time lies before every known commit and the archive is lost. */
static bool past_is_unknown(const read_plan *plan, tl_as_of as_of) {
    const tl_timeline *timeline = &plan->state->timeline;
    if (!as_of.time || !strcmp(as_of.time, "0")) return false;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!tl_sees(as_of, instant) && view_lacks_replaced(&plan->view, instant->commit)) return true;
    }
    return !tl_latest_write(timeline, as_of) && view_has_unlisted_commit(&plan->view, "0");
}

static parka_status plan_file_groups(read_plan *plan, tl_as_of as_of, const index_lookup *routes, parka_error *err) {
    bool allowed = true, admitted = false;
    bool reads_every_file_group = !plan->shape.filter && !plan->selection.keys;
    if (reads_every_file_group && !VEC_RESERVE(&plan->splits, plan->view.count)) return err_memory(err);

    for (const view_file_group *file_group = plan->view.at; file_group < plan->view.at + plan->view.count;
         file_group++) {
        scan_split split = {.kind = SPLIT_ROWS};
        TRY(plan_allows(plan, file_group, &allowed, err));
        if (allowed) TRY(key_lookup_admits(plan, routes, file_group, &split, &admitted, err));
        if (!allowed || !admitted) continue;

        TRY(view_slice_at(&plan->view, file_group, as_of, &plan->a, &split.after, err));
        view_slice_use_compacted_log(&split.after);
        if (plan->query.kind == PARKA_READ_OPTIMIZED) split.after.num_logs = 0;
        TRY((plan->selection.keys && !as_of.time ? view_check_uncached : view_check_slice)(&plan->view, &split.after,
                                                                                           err));
        if (view_slice_exists(&split.after)) VEC_PUSH(&plan->splits, split);
    }
    return plan_skip_slices(plan, err);
}

static parka_status plan_snapshot(read_plan *plan, parka_error *err) {
    tl_as_of as_of = {.time = plan->query.end, .by_completion = plan->query.by_completion};
    index_lookup routes;

    /* The metadata table lists files only for the present. A clean removes files from it after deleting them, so a
     * query of the past could be given files that are gone. */
    TRY(as_of.time ? view_load(plan->state, NULL, &plan->a, &plan->view, err)
                   : mdt_view_load(plan->state, &plan->a, &plan->view, &plan->listed_by_metadata, err));
    if (past_is_unknown(plan, as_of)) return view_refuse_cleaned(plan->state, "the archived timeline", err);

    TRY(plan_ask_secondary_index(plan, err));
    parka_status rc = key_lookup_route(plan, &plan->view, &routes, err);
    if (!rc) rc = plan_file_groups(plan, as_of, &routes, err);
    index_lookup_clear(&routes);
    return rc;
}

/* Ends the range before the first pending write. Without completion times, another engine's pending write would
 * later appear inside a range that was already read. */
static void stop_before_pending(read_plan *plan) {
    const tl_timeline *timeline = &plan->state->timeline;
    read_query *query = &plan->query;
    const char *pending = NULL, *last = "0";
    for (const tl_instant *instant = timeline->at; !pending && instant < timeline->at + timeline->count; instant++) {
        bool is_in_range = (!query->start || strcmp(instant->requested, query->start) > 0) &&
                           (!query->end || strcmp(instant->requested, query->end) <= 0);
        if (is_in_range && !instant->completed && tl_changes_rows(instant)) pending = instant->requested;
    }
    if (!pending) return;

    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const char *time = instant->commit ? tl_time_on(instant, query->by_completion) : NULL;
        if (time && strcmp(time, pending) < 0 && strcmp(time, last) > 0) last = time;
    }
    query->end = last;
}

static parka_status check_split(const read_plan *plan, const retype_steps *steps, const scan_split *split,
                                const col_set *columns, parka_error *err) {
    if (split->kind == SPLIT_REMOVED) return PARKA_OK;
    if (!split->logged || plan->state->config.cdc_mode == CDC_KEY_ONLY)
        TRY(retypes_check_slice(&plan->context, steps, &split->before, columns, err));
    if (split->kind == SPLIT_REPLACED) return PARKA_OK;
    return retypes_check_slice(&plan->context, steps, &split->after, columns, err);
}

/* Checks the files that may no longer have been live when the query's columns got their types. */
static parka_status check_old_types(read_plan *plan, tl_as_of schema_time, parka_error *err) {
    const read_query *query = &plan->query;
    bool gives_old_rows = query->kind == PARKA_CDC || query->kind == PARKA_REPLACED;
    if (!gives_old_rows && !(query->in_latest_schema && query->end)) return PARKA_OK;

    tl_as_of from = {gives_old_rows ? text_or(query->start, "0") : query->end, query->by_completion, false};
    retype_steps steps = {.mem = plan->a.mem};
    col_set columns;
    TRY(col_set_init(&plan->a, plan->schema.full.num_children, &columns, err));
    col_set_add_all(&columns, &plan->selection.columns);
    col_set_add_all(&columns, &plan->selection.filter_columns);

    parka_status rc = retypes_list(&plan->context, from, schema_time, &plan->a, &steps, err);
    for (size_t i = 0; !rc && steps.count && i < plan->splits.count; i++)
        rc = check_split(plan, &steps, &plan->splits.at[i], &columns, err);
    VEC_CLEAR(&steps);
    return rc;
}

static parka_status keep_text(arena *a, const char **text, parka_error *err) {
    return !*text || (*text = arena_strdup(a, *text)) ? PARKA_OK : err_memory(err);
}

parka_status plan_keep_query(arena *a, read_query *query, parka_error *err) {
    const text_list *given = query->columns;
    text_list *columns;
    TRY(keep_text(a, &query->start, err));
    TRY(keep_text(a, &query->end, err));
    TRY(keep_text(a, &query->filter, err));
    if (!given) return PARKA_OK;
    TRY(ARENA_NEW(a, columns, 1, err));
    TRY(ARENA_NEW(a, columns->at, given->count + 1, err));
    query->columns = columns;
    for (; columns->count < given->count; columns->count++) {
        columns->at[columns->count] = given->at[columns->count];
        TRY(keep_text(a, &columns->at[columns->count], err));
    }
    return PARKA_OK;
}

parka_status plan_make(tbl_state *state, const read_query *query, read_plan *out, parka_error *err) {
    mem_pool *mem = state->env->mem;
    read_query *kept = &out->query;
    *out = (read_plan){
        .state = tbl_state_retain(state), .a.mem = mem, .query = *query, .commits.mem = mem, .splits.mem = mem};
    TRY(plan_keep_query(&out->a, kept, err));
    if (query_is_ranged(query->kind) && !tbl_has_completion_times(&state->config)) stop_before_pending(out);

    tl_as_of at_end = {.time = kept->end, .by_completion = kept->by_completion};
    TRY(schema_load(state, query->in_latest_schema ? TL_NOW : at_end, &out->a, &out->schema, err));
    TRY(keys_bind(&state->config, &out->schema, &out->a, &out->keys, err));
    out->context = (read_context){state->env, state, &out->schema, &out->keys, .counts = NULL};
    if (!query_is_ranged(kept->kind) && !kept->end) out->context.purpose = SEARCH_TO_READ;
    TRY(plan_shape(out, query, err));
    kept->key_rows = NULL;
    TRY(key_lookup_settle(out, query->key_rows, err));

    if (state->is_task_state) return PARKA_OK;
    if (query->kind == PARKA_CDC) TRY(plan_cdc(out, err));
    else if (query->kind == PARKA_REPLACED) TRY(plan_replaced(out, err));
    else TRY(query->kind == PARKA_INCREMENTAL && query->start ? plan_incremental(out, err) : plan_snapshot(out, err));
    TRY(VEC_STATUS(&out->splits, err));
    return check_old_types(out, query->in_latest_schema ? TL_NOW : at_end, err);
}

void plan_clear(read_plan *plan) {
    expr_free(plan->shape.filter);
    expr_free(plan->shape.wide_filter);
    expr_free(plan->shape.image_filter);
    keymap_clear(&plan->commits);
    key_lookup_clear(plan);
    VEC_CLEAR(&plan->splits);
    arena_clear(&plan->a);
    tbl_state_release(plan->state);
    *plan = (read_plan){0};
}
