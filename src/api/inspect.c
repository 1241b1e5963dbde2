/* A table's description, timeline and file slices, as JSON. */
#include "api/arguments.h"
#include "api/json.h"
#include "index/lookup.h"
#include "table/checkpoint/holds.h"
#include "table/checkpoint/store.h"
#include "table/config/options.h"
#include "table/files/totals.h"
#include "table/schema/schema.h"
#include "table/timeline/as_of.h"
#include "table/timeline/instant_time.h"
#include "util/secret.h"

typedef struct inspection {
    parka_table *table;
    const tbl_state *state;
    arena a;
    buf out;
    const char *timestamp;
    parka_status (*print)(struct inspection *in, parka_error *err);
} inspection;

static void put_instant(buf *out, const tl_instant *instant) {
    static const char *const states[] = {"requested", "inflight", "completed"};
    static const char *const names[] = {"num_inserts", "num_updates", "num_deletes", "num_late", "files",
                                        "bytes",       "new_files",   "partitions",  "rows"};
    const tl_commit *commit = instant->commit;
    int64_t counts[COUNT_OF(names)] = {0, 0, commit ? commit->num_replaced : 0, commit ? commit->num_late : 0};
    for (size_t i = 0; commit && i < commit->num_stats; i++) {
        counts[0] += commit->stats[i].num_inserts;
        counts[1] += commit->stats[i].num_updates;
        counts[2] += commit->stats[i].num_deletes;
        counts[4]++;
        counts[5] += (int64_t)commit->stats[i].size;
        counts[6] += !commit->stats[i].prev_commit;
        counts[7] += !i || strcmp(commit->stats[i - 1].partition, commit->stats[i].partition) != 0;
        counts[8] += commit->stats[i].num_writes;
    }
    open_nested(out, NULL, '{');
    put_text_at(out, "requested_time", instant->requested);
    put_text_at(out, "completion_time", instant->completed);
    put_text_at(out, "action", instant->action);
    put_text_at(out, "state", states[instant->state]);
    put_flag_at(out, "archived", !instant->file_name);
    put_text_at(out, "file_name", instant->file_name);
    put_text_at(out, "operation", commit ? commit->operation : NULL);
    for (size_t i = 0; i < COUNT_OF(names); i++) put_count_at(out, names[i], commit ? counts[i] : -1);
    put_count_at(out, "num_moved", commit ? commit->num_moved : -1);
    buf_put_byte(out, '}');
}

static parka_status print_timeline(inspection *in, parka_error *err) {
    buf_put_byte(&in->out, '[');
    for (size_t i = 0; i < in->state->timeline.count; i++) put_instant(&in->out, &in->state->timeline.at[i]);
    buf_put_byte(&in->out, ']');
    return buf_status(&in->out, err);
}

static parka_status list_slices(inspection *in, tl_as_of as_of, view_slice **out, size_t *count, parka_error *err) {
    tbl_view view;
    *count = 0;
    TRY(view_load(in->state, NULL, &in->a, &view, err));
    TRY(ARENA_NEW(&in->a, *out, view.count + 1, err));
    for (size_t i = 0; i < view.count; i++) {
        TRY(view_slice_at(&view, &view.at[i], as_of, &in->a, *out + *count, err));
        view_slice_use_compacted_log(*out + *count);
        TRY(view_check_slice(&view, *out + *count, err));
        *count += view_slice_exists(*out + *count);
    }
    return PARKA_OK;
}

static parka_status print_slices(inspection *in, parka_error *err) {
    buf *out = &in->out;
    view_slice *slices;
    size_t count;
    tl_time time;
    tl_as_of as_of = TL_NOW;
    if (in->timestamp) {
        bool needs_archive = false; /* The state has it. */
        as_of = (tl_as_of){.time = time.text, .by_completion = as_of_follows_completion(in->timestamp)};
        TRY(as_of_parse(in->state, in->timestamp, as_of.by_completion, &time, &needs_archive, err));
    }
    TRY(list_slices(in, as_of, &slices, &count, err));

    buf_put_byte(out, '[');
    for (const view_slice *slice = slices; slice < slices + count; slice++) {
        int64_t base_bytes = slice->base ? (int64_t)slice->base->size : 0;
        open_nested(out, NULL, '{');
        put_text_at(out, "partition", slice->group->partition);
        put_text_at(out, "file_id", slice->group->file_id);
        put_text_at(out, "base_instant", view_slice_instant(slice));
        put_text_at(out, "base_file", slice->base ? slice->base->name : NULL);
        put_count_at(out, "base_bytes", base_bytes);
        open_nested(out, "log_files", '[');
        for (size_t i = 0; i < slice->num_logs; i++) put_text(out, slice->logs[i]->name);
        buf_put_byte(out, ']');
        put_count_at(out, "log_bytes", (int64_t)view_slice_bytes(slice) - base_bytes);
        buf_put_byte(out, '}');
    }
    buf_put_byte(out, ']');
    return PARKA_OK;
}

static bool has_original_name(const col_field *field) {
    bool has = field->original_name;
    for (size_t i = 0; !has && i < field->num_children; i++) has = has_original_name(&field->children[i]);
    return has;
}

static void put_original_names(buf *out, const col_field *field) {
    if (field->original_name) put_text_at(out, field->name, field->original_name);
    for (size_t i = 0; i < field->num_children; i++) put_original_names(out, &field->children[i]);
}

static void put_definition(buf *out, const tbl_state *state, const col_field *columns) {
    const tbl_config *config = &state->config;
    put_text_at(out, "name", config->name);
    put_text_at(out, "uri", state->env->store->uri);
    put_text_at(out, "table_type", config->mor ? "mor" : "cow");
    put_count_at(out, "table_version", config->version);
    put_list_at(out, "record_key", config->key_fields);
    put_list_at(out, "ordering_fields", config->ordering_fields);
    put_list_at(out, "partition_by", config->partition_fields);
    put_text_at(out, "merge_mode", config->event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING");
    put_flag_at(out, "cdc", config->cdc);
    open_nested(out, "columns", '[');
    for (const col_field *column = columns->children; column < columns->children + columns->num_children; column++) {
        char type[COL_TYPE_TEXT_SIZE];
        open_nested(out, NULL, '{');
        put_text_at(out, "name", column->name);
        put_text_at(out, "type", col_type_text(column, type));
        put_flag_at(out, "nullable", column->nullable);
        if (column->inferred) put_flag_at(out, "inferred", true);
        if (column->untyped) put_flag_at(out, "untyped", true);
        if (has_original_name(column)) {
            open_nested(out, "original_names", '{');
            put_original_names(out, column);
            buf_put_byte(out, '}');
        }
        buf_put_byte(out, '}');
    }
    buf_put_byte(out, ']');
}

static void put_history(buf *out, const tl_timeline *timeline) {
    const tl_instant *latest = tl_latest_write(timeline, TL_NOW);
    int64_t commits = 0, pending = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        commits += timeline->at[i].commit && timeline->at[i].file_name;
        pending += !timeline->at[i].completed;
    }
    put_count_at(out, "commits", commits);
    put_count_at(out, "pending", pending);
    put_key(out, "latest_commit");
    if (latest) put_instant(out, latest);
    else put_text(out, NULL);
}

static void put_properties(buf *out, const char *key, const properties *props) {
    open_nested(out, key, '{');
    buf shown = {.mem = out->mem};
    for (size_t i = 0; i < props->count; i++) {
        shown.size = 0;
        secret_put_shown(&shown, props->at[i].key, props->at[i].value);
        put_text_at(out, props->at[i].key, buf_text(&shown));
    }
    out->failed |= shown.failed;
    buf_clear(&shown);
    buf_put_byte(out, '}');
}

/* Leaves the object open. */
static parka_status put_outline(inspection *in, parka_error *err) {
    buf *out = &in->out;
    tbl_schema schema;
    TRY(schema_load(in->state, TL_NOW, &in->a, &schema, err));
    buf_put_byte(out, '{');
    put_definition(out, in->state, &schema.user);
    put_history(out, &in->state->timeline);
    put_properties(out, "properties", &in->state->config.props);
    return PARKA_OK;
}

static parka_status print_outline(inspection *in, parka_error *err) {
    tbl_index index;
    TRY(index_settle(&in->table->options, &in->state->config, &index, err));
    TRY(put_outline(in, err));
    put_flag_at(&in->out, "global_index", index.global);
    buf_put_byte(&in->out, '}');
    return PARKA_OK;
}

static void put_reach(buf *out, const tbl_view *view, const tbl_retention *retention) {
    static const char *const policies[] = {
        [KEEP_COMMITS] = "commits", [KEEP_VERSIONS] = "file_versions", [KEEP_HOURS] = "hours"};
    const tl_timeline *timeline = &view->state->timeline;
    const char *earliest = view_earliest_whole(view);
    int64_t archived = 0;
    for (size_t i = 0; i < timeline->count; i++) archived += timeline->at[i].commit && !timeline->at[i].file_name;
    put_count_at(out, "archived_commits", archived);
    put_text_at(out, "earliest_commit", *earliest ? earliest : NULL);
    open_nested(out, "cleaning", '{');
    put_flag_at(out, "automatic", retention->automatic);
    put_text_at(out, "policy", policies[retention->policy]);
    put_count_at(out, "retained", (int64_t)retention->amount);
    buf_put_byte(out, '}');
}

static parka_status print_description(inspection *in, parka_error *err) {
    buf *out = &in->out;
    tbl_settings settings;
    tbl_view view;
    view_slice *live;
    properties checkpoints, holds;
    TRY(holds_load(in->state->env, &in->a, &holds, err));
    TRY(checkpoint_store_list(in->table, in->state, &in->a, &checkpoints, err));
    TRY(options_settle(&in->table->options, &in->state->config, &settings, err));
    TRY(view_load_listed(in->state, NULL, &in->a, &view, err));
    TRY(view_live_slices(&view, &in->a, &live, err));
    for (size_t i = 0; i < view.count; i++) view_slice_use_compacted_log(&live[i]);
    view_totals totals = view_add_up(live, view.count);
    TRY(put_outline(in, err));
    put_count_at(out, "partitions", (int64_t)totals.partitions);
    put_count_at(out, "file_groups", (int64_t)totals.groups);
    put_count_at(out, "log_files", (int64_t)totals.logs);
    put_count_at(out, "bytes", (int64_t)(totals.base_bytes + totals.log_bytes));
    put_count_at(out, "history_bytes", (int64_t)totals.history_bytes);
    put_reach(out, &view, &settings.retention);
    put_properties(out, "checkpoints", &checkpoints);
    put_properties(out, "holds", &holds);
    buf_put_byte(out, '}');
    return PARKA_OK;
}

static parka_status print_state(void *context, tbl_state *state, parka_error *err) {
    inspection *in = context;
    in->state = state;
    in->out.size = 0;
    return in->print(in, err);
}

static parka_status inspect(parka_table *table, bool archive, const char *timestamp,
                            parka_status (*print)(inspection *, parka_error *), char **out_json, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out_json, err);
    *out_json = NULL;
    inspection in = {table, NULL, {.mem = table->env.mem}, {.mem = table->env.mem}, timestamp, print};
    parka_status rc = tbl_with_state(table, archive, print_state, &in, err);
    if (!rc) rc = api_text_out(&in.out, out_json, err);
    buf_clear(&in.out);
    arena_clear(&in.a);
    return rc;
}

parka_status parka_table_outline(parka_table *table, char **out_json, parka_error *err) {
    return inspect(table, false, NULL, print_outline, out_json, err);
}

parka_status parka_table_describe(parka_table *table, char **out_json, parka_error *err) {
    return inspect(table, true, NULL, print_description, out_json, err);
}

parka_status parka_table_timeline(parka_table *table, bool archived, char **out_json, parka_error *err) {
    return inspect(table, archived, NULL, print_timeline, out_json, err);
}

parka_status parka_table_file_slices(parka_table *table, const char *timestamp, char **out_json, parka_error *err) {
    return inspect(table, timestamp != NULL, timestamp, print_slices, out_json, err);
}
