#include "task/scan.h"

static void pack_query(const read_plan *plan, buf *out) {
    const read_query *query = &plan->query;
    buf_put_varint(out, query->kind);
    wire_put_text(out, query->start);
    wire_put_text(out, query->end);
    wire_put_text(out, query->filter);
    const bool flags[] = {query->by_completion, query->meta, query->deletes, query->columns, plan->selection.commits};
    for (size_t i = 0; i < COUNT_OF(flags); i++) buf_put_varint(out, flags[i]);
    wire_put_texts(out, query->columns ? *query->columns : (text_list){0});

    size_t num_commits = plan->selection.commits ? keymap_count(plan->selection.commits) : 0;
    buf_put_varint(out, num_commits);
    for (size_t i = 0; i < num_commits; i++) {
        char time[PARKA_INSTANT_SIZE] = "";
        span text = col_bytes_at(&plan->selection.commits->keys, i);
        memcpy(time, text.at, MIN(text.size, sizeof time - 1));
        wire_put_text(out, time);
    }
}

static parka_status unpack_query(opened_task *task, read_plan *out, parka_error *err) {
    wire_reader *r = &task->in;
    read_query query = {.kind = (parka_query)wire_number_below(r, PARKA_REPLACED + 1)};
    bool has_columns, has_commits;
    query.start = wire_text_or_null(r);
    query.end = wire_text_or_null(r);
    query.filter = wire_text_or_null(r);

    bool *flags[] = {&query.by_completion, &query.meta, &query.deletes, &has_columns, &has_commits};
    for (size_t i = 0; i < COUNT_OF(flags); i++) *flags[i] = wire_number(r);
    text_list columns = wire_texts(r), commits = wire_texts(r);
    if (has_columns) query.columns = &columns;
    TRY(wire_status(r, err));
    TRY(plan_make(task->state, &query, out, err));
    return has_commits ? plan_select_commits(out, commits, err) : PARKA_OK;
}

static uint64_t weigh_unit(void *context, size_t index) {
    const scan_split *unit = ((const read_plan *)context)->splits.at + index;
    return MAX(view_slice_bytes(&unit->before), view_slice_bytes(&unit->after));
}

static void pack_unit(void *context, size_t index, buf *out) {
    const read_plan *plan = context;
    const scan_split *unit = plan->splits.at + index;
    buf_put_varint(out, unit->kind);
    buf_put_varint(out, unit->gives);
    wire_put_text(out, unit->instant);
    task_pack_slice(plan->state, &unit->before, out);
    task_pack_slice(plan->state, &unit->after, out);
    buf_put_varint(out, unit->num_afters);
    for (size_t i = 0; i < unit->num_afters; i++) task_pack_slice(plan->state, unit->afters[i], out);
    buf_put_varint(out, unit->logged != NULL);
    if (unit->logged) task_pack_stat(unit->logged, out);
}

/* Makes two slices point to the same view_file for a file that both have, because the comparison of slices goes by
 * address. */
static void share_files(const view_slice *before, view_slice *after) {
    if (!before->group || !after->group || tl_file_group_order(before->group, after->group)) return;
    if (before->base && after->base && !strcmp(before->base->name, after->base->name)) after->base = before->base;
    for (size_t i = 0; i < MIN(before->num_logs, after->num_logs); i++) {
        if (!strcmp(before->logs[i]->name, after->logs[i]->name)) after->logs[i] = before->logs[i];
    }
}

/* Whether the unit is one that a plan of this query makes, with all that its kind needs. */
static bool is_valid_unit(const scan_split *unit, parka_query query) {
    bool before = view_slice_exists(&unit->before), after = view_slice_exists(&unit->after);
    bool cdc = query == PARKA_CDC && unit->instant;
    if (unit->gives != GIVES_ALL && !cdc) return false;

    switch (unit->kind) {
    case SPLIT_ROWS: return query != PARKA_CDC && after;
    case SPLIT_REMOVED: return query == PARKA_INCREMENTAL && before && unit->num_afters;
    case SPLIT_UNSTAMPED: return query == PARKA_INCREMENTAL && before && after;
    case SPLIT_INSERTED: return cdc && after;
    case SPLIT_DELETED: return cdc && unit->before.group;
    case SPLIT_CHANGED: return cdc && (unit->logged ? unit->after.base != NULL : before && after);
    case SPLIT_REPLACED: return query == PARKA_REPLACED && before && (unit->num_afters || unit->after.group);
    default: return false;
    }
}

static void unpack_unit(opened_task *task, scan_split *out) {
    wire_reader *r = &task->in;
    *out = (scan_split){.kind = (split_kind)wire_number(r)};
    out->gives = (split_changes)wire_number_below(r, GIVES_OTHERS + 1);
    out->instant = wire_text_or_null(r);
    task_unpack_slice(r, task->state, &out->before);
    task_unpack_slice(r, task->state, &out->after);
    share_files(&out->before, &out->after);
    out->afters = wire_items(r, sizeof(view_slice *), &out->num_afters);

    view_slice *afters = wire_alloc(r, out->num_afters, sizeof *afters);
    for (size_t i = 0; afters && i < out->num_afters; i++) {
        task_unpack_slice(r, task->state, &afters[i]);
        share_files(&out->before, &afters[i]);
        out->afters[i] = &afters[i];
    }
    tl_write_stat *logged = wire_number(r) ? wire_alloc(r, 1, sizeof *logged) : NULL;
    if (logged) task_unpack_stat(r, logged);
    out->logged = logged;
}

parka_status plan_split(const parka_table *table, const read_plan *plan, size_t wanted, parka_tasks **out,
                        parka_error *err) {
    tl_as_of as_of = {.time = plan->query.end, .by_completion = plan->query.by_completion};
    work_units units = {plan->splits.count, (void *)plan, weigh_unit, pack_unit};
    if (plan->is_lookup) return err_set(err, PARKA_UNSUPPORTED, "a lookup cannot be split into tasks");
    if (plan->state->is_task_state) return err_set(err, PARKA_BAD_INPUT, "a task's scan cannot be split again");
    TRY(tasks_new(table, WORK_READ, plan->state, &plan->schema, as_of, out, err));
    pack_query(plan, &(*out)->head);
    return tasks_assign_units(*out, &units, wanted, UINT64_MAX, err);
}

parka_status plan_of_task(opened_task *task, read_plan *out, parka_error *err) {
    TRY(unpack_query(task, out, err));
    task_reach_units(task);
    for (size_t i = 0; i < task->num_units && !task->in.status; i++) {
        scan_split unit;
        unpack_unit(task, &unit);
        wire_require(&task->in, is_valid_unit(&unit, out->query.kind));
        VEC_PUSH(&out->splits, unit);
    }
    TRY(wire_status(&task->in, err));
    return VEC_STATUS(&out->splits, err);
}
