/* The public calls that constrain, clone and drop a table. */
#include "api/arguments.h"
#include "column/cast/measure.h"
#include "read/scan.h"
#include "read/stream.h"
#include "service/after_commit.h"
#include "service/constraints.h"
#include "service/define/drop.h"
#include "service/define/replace.h"
#include "table/constraints.h"
#include "table/inherit.h"

parka_status parka_table_add_constraint(parka_table *table, const char *name, const char *condition,
                                        const parka_constraint_options *options, parka_error *err) {
    parka_constraint_options taken;
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    API_REQUIRE(condition, err);
    TRY(api_read_options(options, &taken, err));
    return constraint_add(table, name, condition, &taken, err);
}

parka_status parka_table_drop_constraint(parka_table *table, const char *name, bool if_exists, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    return constraint_drop(table, name, if_exists, err);
}

parka_status parka_table_set_not_null(parka_table *table, const char *column, const parka_constraint_options *options,
                                      parka_error *err) {
    parka_constraint_options taken;
    API_REQUIRE(table, err);
    API_REQUIRE(column, err);
    TRY(api_read_options(options, &taken, err));
    return constraint_set_not_null(table, column, &taken, err);
}

parka_status parka_table_drop_not_null(parka_table *table, const char *column, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(column, err);
    return constraint_drop_not_null(table, column, err);
}

parka_status parka_table_drop(parka_table *table, const parka_drop_options *options, char **out_kept_uri,
                              parka_error *err) {
    parka_drop_options taken;
    if (out_kept_uri) *out_kept_uri = NULL;
    API_REQUIRE(table, err);
    TRY(api_read_options(options, &taken, err));

    buf kept_uri = {.mem = table->env.mem};
    parka_error warning = {0};
    wait_policy wait = {.progress = taken.progress, .progress_data = taken.progress_data};
    parka_status rc = drop_table(table, taken.purge, &wait, &warning, &kept_uri, err);
    if (warning.code && taken.on_notice) taken.on_notice(taken.notice_data, warning.message);
    if (!rc && out_kept_uri && kept_uri.size) rc = api_text_out(&kept_uri, out_kept_uri, err);
    buf_clear(&kept_uri);
    return rc;
}

static parka_status give_no_rows(col_source *self, col_array *batch, parka_error *err) {
    (void)self, (void)batch, (void)err;
    return PARKA_OK;
}

static parka_status inherit_all(const parka_scan *scan, const parka_clone_options *options, parka_table *clone,
                                parka_error *err) {
    const tbl_config *source = &scan->plan.state->config;
    TRY(inherit_layout(source, &clone->options, err));
    TRY(inherit_settings(source, &clone->options, err));
    if (options->without_constraints) return PARKA_OK;

    properties given = {.a = &clone->a}; /* Those outrank the source's of the same name. */
    constraints_copy(&clone->options, &given);
    constraints_copy(&source->props, &clone->options);
    constraints_copy(&given, &clone->options);
    TRY(props_status(&given, err));
    return props_status(&clone->options, err);
}

static parka_status fill_clone(parka_table *clone, const parka_scan *scan, const parka_clone_options *options,
                               parka_commit *out, parka_error *err) {
    notice_list notices = NOTICE_LIST_INIT(clone->env.mem);
    col_source nothing = {.schema = &scan->plan.shape.schema, .next = give_no_rows}, *rows = &nothing;
    if (!options->empty) TRY(read_stream_open(&scan->plan, NULL, NULL, NULL, &rows, err));
    rows->notices = &notices;

    /* A table may be replaced by its own clone, which is how it gets a new layout. No write may be lost by that. */
    bool is_in_place = text_equal(clone->env.store->uri, scan->table->env.store->uri) && !options->timestamp;
    replace_request request = {rows, PARKA_WRITE_OPTIONS_INIT, options->replace, options->empty, false};
    request.options.unique_keys = props_get(&clone->options, PROP_KEY_FIELDS);
    request.options.unchanged_since = is_in_place && !options->empty ? scan : NULL;
    request.options.progress = options->progress;
    request.options.progress_data = options->progress_data;

    parka_status rc = replace_table(clone, &request, out, err);
    if (!options->empty) col_source_free(rows);
    notice_deliver(&notices, rc ? NULL : options->on_notice, options->notice_data);
    return rc;
}

parka_status parka_table_clone(parka_table *table, const char *uri, const parka_layout *layout,
                               const parka_open_options *open_options, const parka_clone_options *options,
                               parka_commit *out, parka_error *err) {
    parka_clone_options taken;
    API_REQUIRE(table, err);
    TRY(api_read_options(options, &taken, err));

    parka_scan_options snapshot = PARKA_SCAN_OPTIONS_INIT;
    parka_table *clone = NULL;
    parka_scan *scan = NULL;
    parka_commit commit;
    parka_status rc;
    snapshot.end = taken.timestamp;
    TRY_DONE(api_new_handle(uri, open_options, layout, &clone, err));
    TRY_DONE(parka_scan_new(table, &snapshot, &scan, err));
    TRY_DONE(inherit_all(scan, &taken, clone, err));
    TRY_DONE(fill_clone(clone, scan, &taken, &commit, err));

    table_change change = {.write_instant = *commit.requested_time ? commit.requested_time : NULL,
                           .steps = api_service_steps(NULL),
                           .progress = taken.progress,
                           .progress_data = taken.progress_data};
    commit.service_status = after_commit(clone, &change, err);
    if (out) *out = commit;
done:
    parka_scan_free(scan);
    tbl_handle_release(clone);
    return rc;
}
