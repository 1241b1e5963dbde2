/* The public queries. A scan is a plan of one state of the table, which can be narrowed, streamed, explained or split
 * into tasks. */
#include "read/scan.h"

#include "api/arguments.h"
#include "api/spark_options.h"
#include "column/arrow/arrow.h"
#include "read/plan/checkpoint.h"
#include "read/stream.h"
#include "table/checkpoint/checkpoint.h"
#include "table/files/cache.h"
#include "table/files/earlier_views.h"
#include "table/timeline/time/as_of.h"
#include "task/scan.h"

static void release_scan(void *self) {
    parka_scan *scan = self;
    if (!scan || --scan->references) return;
    plan_clear(&scan->plan);
    checkpoint_clear(&scan->start);
    release_scan(scan->whole);
    tbl_handle_release(scan->table);
    mem_free(scan);
}

void parka_scan_free(parka_scan *scan) { release_scan(scan); }

static parka_status check_options(const parka_scan_options *options, parka_error *err) {
    bool ranged = query_is_ranged(options->query);
    if ((unsigned)options->query > PARKA_REPLACED || (unsigned)options->clock > PARKA_CLOCK_COMPLETION)
        return err_set(err, PARKA_BAD_INPUT, "unknown query type or clock");
    if (options->start && !ranged)
        return err_set(err, PARKA_BAD_INPUT, "only incremental and CDC queries have a start");
    if (options->filter && options->query == PARKA_REPLACED)
        return err_set(err, PARKA_UNSUPPORTED, "a query of replaced rows takes no filter");
    if (options->deletes && options->query != PARKA_INCREMENTAL)
        return err_set(err, PARKA_BAD_INPUT, "only an incremental query can add deletes");
    for (size_t i = 0; options->columns && i < options->num_columns; i++) API_REQUIRE(options->columns[i], err);
    return PARKA_OK;
}

typedef struct {
    parka_scan *scan;
    const parka_scan_options *options;
    const col_array *key_rows;
} scan_request;

/* NULL for a query of the present. */
static const char *earliest_time(const read_query *query) {
    return query->kind == PARKA_CDC ? text_or(query->start, "0") : text_or(query->start, query->end);
}

static parka_status needs_archive(const tbl_state *state, const read_query *query, bool *out, parka_error *err) {
    const char *earliest = earliest_time(query);
    bool reached = true;
    if (earliest && !state->timeline.has_archive) TRY(view_cache_reaches(state, earliest, &reached, err));
    *out = !reached;
    return PARKA_OK;
}

static bool goes_by_completion(const parka_scan_options *options) {
    if (options->clock) return options->clock == PARKA_CLOCK_COMPLETION;
    return query_is_ranged(options->query) || (options->end && as_of_follows_completion(options->end));
}

/* A checkpoint at either end of a query must be of history that the table still has. */
static parka_status parse_time(const tbl_state *state, const char *text, bool by_completion, tl_time *out,
                               bool *needs_archive, parka_error *err) {
    TRY(as_of_parse(state, text, by_completion, out, needs_archive, err));
    if (!checkpoint_is_well_formed(text)) return PARKA_OK;

    checkpoint range = {0};
    bool is_archived = false;
    parka_status rc = checkpoint_parse(text, &range, err);
    if (!rc) rc = plan_check_position(state, range.source, range.to, &is_archived, err);
    checkpoint_clear(&range);
    *needs_archive |= is_archived;
    return rc;
}

static parka_status plan_query(void *context, tbl_state *state, parka_error *err);

/* Plans again with the part of the archive since `earliest`, if an earlier view allows that. */
static parka_status plan_with_archive(scan_request *request, const tbl_state *state, const char *earliest,
                                      parka_error *err) {
    tbl_state *extended = NULL;
    if (request->options->same_state_as && !state->base)
        return err_set(err, PARKA_CONFLICT, "the query needs the archived timeline, which the other scan did not read");

    if (request->options->same_state_as) TRY(tbl_state_extend(state, "", (span){0}, &extended, err));
    else if (earliest && !state->base) TRY(earlier_views_reach(state, earliest, &extended, err));
    if (!extended) return tbl_with_state(request->scan->table, true, plan_query, request, err);

    parka_status rc = plan_query(request, extended, err);
    tbl_state_release(extended);
    return rc;
}

/* Plans the request on `state`. If its times reach into the archived timeline, it starts again on a state that has
 * that. */
static parka_status plan_query(void *context, tbl_state *state, parka_error *err) {
    scan_request *request = context;
    const parka_scan_options *options = request->options;
    text_list columns = {options->num_columns, (const char **)options->columns};
    read_query query = {.kind = options->query,
                        .by_completion = goes_by_completion(options),
                        .columns = columns.at ? &columns : NULL,
                        .filter = options->filter,
                        .meta = options->meta,
                        .deletes = options->deletes,
                        .in_latest_schema = options->num_spark_options && query_is_ranged(options->query),
                        .key_rows = request->key_rows};
    tl_time start = {"0"}, end;
    bool archive = false;

    if (options->start) TRY(parse_time(state, options->start, query.by_completion, &start, &archive, err));
    if (options->end) TRY(parse_time(state, options->end, query.by_completion, &end, &archive, err));
    if (strcmp(start.text, "0") != 0) query.start = start.text;
    if (options->end) query.end = end.text;
    if (query.start && query.end && strcmp(query.start, query.end) > 0) {
        return err_set(err, PARKA_BAD_INPUT, "the range starts at %s, after its end at %s", query.start, query.end);
    }

    if (!archive) TRY(needs_archive(state, &query, &archive, err));
    if (archive) return plan_with_archive(request, state, earliest_time(&query), err);
    plan_clear(&request->scan->plan);
    parka_status rc = plan_make(state, &query, &request->scan->plan, err);

    /* Only the whole archive tells the earliest usable instant, which the message names. */
    bool is_partial = state->base && !state->timeline.has_archive;
    return rc == PARKA_HISTORY_CLEANED && is_partial ? plan_with_archive(request, state, NULL, err) : rc;
}

/* `just_read`, unless NULL, saves reading the table once more. */
static parka_status plan_newest(scan_request *request, tbl_state *just_read, parka_error *err) {
    parka_status rc = just_read ? plan_query(request, just_read, err) : PARKA_CONFLICT;
    return rc == PARKA_CONFLICT ? tbl_with_state(request->scan->table, false, plan_query, request, err) : rc;
}

parka_status parka_scan_new(parka_table *table, const parka_scan_options *options, parka_scan **out, parka_error *err) {
    return api_scan_new(table, options, NULL, NULL, out, err);
}

parka_status api_scan_new(parka_table *table, const parka_scan_options *options, const col_array *key_rows,
                          tbl_state *just_read, parka_scan **out, parka_error *err) {
    parka_scan_options taken;
    parka_scan *scan;
    API_REQUIRE(table, err);
    API_REQUIRE(out, err);
    *out = NULL;
    TRY(api_read_options(options, &taken, err));
    if (taken.num_spark_options) TRY(api_apply_spark_options(&taken, err));
    TRY(check_options(&taken, err));
    if (taken.same_state_as && taken.same_state_as->table != table)
        return err_set(err, PARKA_BAD_INPUT, "same_state_as is a scan of another handle");

    TRY(MEM_NEW(table->env.mem, scan, 1, err));
    scan->references = 1;
    scan->table = tbl_handle_retain(table);

    bool resumes = taken.start && checkpoint_is_well_formed(taken.start);
    parka_status rc = resumes ? checkpoint_parse(taken.start, &scan->start, err) : PARKA_OK;
    scan_request request = {scan, &taken, key_rows};
    if (!rc && taken.same_state_as) rc = plan_query(&request, taken.same_state_as->plan.state, err);
    else if (!rc) rc = plan_newest(&request, just_read, err);
    if (!rc && taken.filter && !(scan->filter = arena_strdup(&scan->plan.a, taken.filter))) rc = err_memory(err);
    if (rc) release_scan(scan);
    else *out = scan;
    return rc;
}

static parka_status narrow_plan(parka_scan *scan, const text_list *columns, const char *filter, parka_error *err) {
    const char *earlier = scan->whole->filter;
    buf both = {.mem = scan->table->env.mem};
    expr *alone = NULL;

    /* Parsed by itself first, so that stray parentheses cannot reach into the earlier filter. */
    if (earlier && filter) TRY(expr_parse(both.mem, filter, &scan->whole->plan.schema.full, &alone, err));
    expr_free(alone);
    if (earlier && filter) buf_printf(&both, "(%s) AND (%s)", earlier, filter);
    const char *text = earlier && filter ? buf_text(&both) : text_or(earlier, filter);
    parka_status rc = buf_status(&both, err);
    if (!rc) rc = plan_narrow(&scan->whole->plan, columns, text, &scan->plan, err);
    if (!rc && text && !(scan->filter = arena_strdup(&scan->plan.a, text))) rc = err_memory(err);
    buf_clear(&both);
    return rc;
}

parka_status parka_scan_narrow(parka_scan *scan, const char *const *columns, size_t num_columns, const char *filter,
                               parka_scan **out, parka_error *err) {
    parka_scan *narrow;
    API_REQUIRE(scan, err);
    API_REQUIRE(out, err);
    *out = NULL;
    API_REQUIRE(columns, err);
    for (size_t i = 0; i < num_columns; i++) API_REQUIRE(columns[i], err);
    TRY(MEM_NEW(scan->table->env.mem, narrow, 1, err));
    narrow->references = 1;
    narrow->table = tbl_handle_retain(scan->table);
    narrow->whole = scan;
    scan->references++;
    parka_status rc = narrow_plan(narrow, &(text_list){num_columns, (const char **)columns}, filter, err);
    if (rc) release_scan(narrow);
    else *out = narrow;
    return rc;
}

uint64_t parka_scan_estimate_rows(const parka_scan *scan) { return scan ? plan_estimate_rows(&scan->plan) : 0; }

parka_status parka_scan_schema(parka_scan *scan, struct ArrowSchema *out, parka_error *err) {
    API_REQUIRE(scan, err);
    API_REQUIRE(out, err);
    return col_schema_export(scan->table->env.mem, &scan->plan.shape.schema, out, err);
}

parka_status parka_scan_stream(parka_scan *scan, struct ArrowArrayStream *out, parka_error *err) {
    col_source *source;
    API_REQUIRE(scan, err);
    API_REQUIRE(out, err);
    TRY(read_stream_open(&scan->plan, NULL, release_scan, scan, &source, err));
    scan->references++;
    return col_source_export(scan->table->env.mem, source, out, err);
}

parka_status parka_scan_checkpoint(parka_scan *scan, char **out_text, parka_error *err) {
    API_REQUIRE(scan, err);
    API_REQUIRE(out_text, err);
    while (scan->whole) scan = scan->whole;
    if (scan->plan.state->is_task_state)
        return err_set(err, PARKA_BAD_INPUT, "a task's scan has no checkpoint; ask the scan that was split");
    buf text = {.mem = scan->table->env.mem};
    parka_status rc = plan_checkpoint(&scan->plan, scan->start.to, &text, err);
    if (!rc) rc = api_text_out(&text, out_text, err);
    buf_clear(&text);
    return rc;
}

parka_status parka_scan_split(parka_scan *scan, size_t wanted, parka_tasks **out, parka_error *err) {
    parka_tasks *tasks = NULL;
    API_REQUIRE(scan, err);
    API_REQUIRE(out, err);
    parka_status rc = plan_split(scan->table, &scan->plan, MAX(wanted, 1), &tasks, err);
    if (rc) parka_tasks_free(tasks);
    *out = rc ? NULL : tasks;
    return rc;
}

parka_status parka_task_scan(const void *task, size_t size, const parka_open_options *options, parka_scan **out,
                             parka_error *err) {
    opened_task opened = {0};
    parka_scan *scan = NULL;
    parka_status rc;

    API_REQUIRE(out, err);
    TRY_DONE(api_open_task(task, size, options, &opened, err));
    if (opened.kind != WORK_READ)
        TRY_DONE(err_set(err, PARKA_BAD_INPUT, "the task is no scan's, so it is run and not read"));
    TRY_DONE(MEM_NEW(opened.table->env.mem, scan, 1, err));
    scan->references = 1;
    scan->table = tbl_handle_retain(opened.table);
    rc = plan_of_task(&opened, &scan->plan, err);
    scan->filter = scan->plan.query.filter;
done:
    if (rc) release_scan(scan);
    *out = rc ? NULL : scan;
    opened_task_close(&opened);
    return rc;
}

parka_status parka_scan_explain(parka_scan *scan, char **out_text, parka_error *err) {
    API_REQUIRE(scan, err);
    API_REQUIRE(out_text, err);
    buf text = {.mem = scan->table->env.mem};
    parka_status rc = read_explain(&scan->plan, &text, err);
    if (!rc) rc = api_text_out(&text, out_text, err);
    buf_clear(&text);
    return rc;
}
