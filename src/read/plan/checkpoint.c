#include "read/plan/checkpoint.h"

#include <stdio.h>

#include "table/checkpoint/checkpoint.h"

typedef struct {
    char text[2 * PARKA_INSTANT_SIZE];
} table_position;

parka_status plan_check_position(const tbl_state *state, const char *source, const char *position,
                                 bool *out_needs_archive, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    char requested[PARKA_INSTANT_SIZE];
    size_t digits = text_digits(position);
    *out_needs_archive = false;
    if (strcmp(source, state->config.name) != 0)
        return err_set(err, PARKA_BAD_INPUT, "the checkpoint is of the source %.200s, not of the table %s", source,
                       state->config.name);

    if (!strcmp(position, "0")) return PARKA_OK;
    (void)snprintf(requested, sizeof requested, "%.*s", (int)digits, position);
    const tl_instant *commit = tl_find_write(timeline, requested);
    if (commit && commit->commit) return PARKA_OK;
    *out_needs_archive = !commit && !timeline->has_archive && tl_sees_time(timeline, TL_NOW, requested);
    return *out_needs_archive
               ? PARKA_OK
               : err_set(err, PARKA_HISTORY_CLEANED,
                         "the table no longer has the commit %s that the checkpoint covers, so it was restored or "
                         "replaced; start again from a snapshot",
                         requested);
}

/* A restore discards the last completions first. A service may be undone without changing a row, so a write is named
 * where there is one. */
static bool is_better_to_name(const tl_instant *commit, const tl_instant *named) {
    if (!named) return true;
    if (tl_changes_rows(commit) != tl_changes_rows(named)) return tl_changes_rows(commit);
    return strcmp(commit->completed, named->completed) >= 0;
}

static table_position position_at(const read_plan *plan, const char *time) {
    const tl_timeline *timeline = &plan->state->timeline;
    tl_as_of as_of = {.time = time, .by_completion = plan->query.by_completion};
    const tl_instant *latest = tl_latest_write(timeline, as_of), *named = NULL;
    table_position position = {"0"};
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && tl_sees(as_of, instant) && is_better_to_name(instant, named)) named = instant;
    }
    if (named) (void)snprintf(position.text, sizeof position.text, "%s_%s", named->requested, latest->completed);
    return position;
}

/* Whether a query can go on from `time` without missing a commit. The next query goes by completion time, so no
 * commit that this one leaves out may complete before the latest that it includes. */
static bool ends_cleanly(const read_plan *plan, const char *time) {
    const tl_timeline *timeline = &plan->state->timeline;
    tl_as_of as_of = {.time = time, .by_completion = plan->query.by_completion};
    const tl_instant *latest = tl_latest_write(timeline, as_of);
    for (const tl_instant *other = timeline->at; latest && other < timeline->at + timeline->count; other++) {
        if (tl_sees(as_of, other) || !tl_changes_rows(other)) continue;
        bool timed = other->completed || !tbl_has_completion_times(&plan->state->config);
        if (timed && strcmp(text_or(other->completed, other->requested), latest->completed) < 0) return false;
    }
    return true;
}

parka_status plan_checkpoint(const read_plan *plan, const char *start, buf *out, parka_error *err) {
    const read_query *query = &plan->query;
    if (query->kind == PARKA_READ_OPTIMIZED && plan->state->config.mor)
        return err_set(err, PARKA_BAD_INPUT, "a read-optimized query leaves out changes, so it has no checkpoint");
    if (!ends_cleanly(plan, query->end) || (query->start && !ends_cleanly(plan, query->start)))
        return err_set(err, PARKA_BAD_INPUT,
                       "this query cuts between writes that overlapped, so it has no checkpoint; use an incremental "
                       "query, or the completion clock");
    table_position from = position_at(plan, text_or(query->start, "0")), to = position_at(plan, query->end);
    checkpoint range = {.source = plan->state->config.name, .from = start, .to = to.text};
    if (!start && query->start) range.from = from.text;
    if (start && !strcmp(from.text, to.text)) range.to = start; /* Nothing is new. */
    return checkpoint_format(&range, out, err);
}
