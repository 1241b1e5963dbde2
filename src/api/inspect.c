/* A table's description, timeline and file slices, as JSON. */
#include "api/arguments.h"
#include "index/lookup.h"
#include "metadata/definitions.h"
#include "table/checkpoint/holds.h"
#include "table/checkpoint/store.h"
#include "table/config/options.h"
#include "table/constraints.h"
#include "table/files/totals.h"
#include "table/schema/comment.h"
#include "table/schema/schema.h"
#include "table/timeline/time/as_of.h"
#include "table/timeline/time/instant_time.h"
#include "util/encoding/json.h"
#include "util/message/secret.h"

typedef struct inspection {
    parka_table *table;
    const tbl_state *state;
    arena a;
    buf out;
    const char *timestamp;
    parka_status (*print)(struct inspection *in, parka_error *err);
} inspection;

/* The two lists that grow with the table are printed an item at a time, so that only their text is held in memory. */
static parka_status print_item(inspection *in, size_t position, json_t *item, parka_error *err) {
    if (position) buf_put_byte(&in->out, ',');
    return json_print_new(item, &in->out, err);
}

typedef struct {
    int64_t inserts, updates, deletes, late, files, bytes, new_files, partitions, rows;
} commit_totals;

static commit_totals add_up(const tl_commit *commit) {
    commit_totals totals = {.deletes = commit->num_replaced, .late = commit->num_late};
    for (size_t i = 0; i < commit->num_stats; i++) {
        const tl_write_stat *stat = &commit->stats[i];
        totals.inserts += stat->num_inserts;
        totals.updates += stat->num_updates;
        totals.deletes += stat->num_deletes;
        totals.files++;
        totals.bytes += (int64_t)stat->size;
        totals.new_files += !stat->prev_commit;
        totals.partitions += !i || strcmp(commit->stats[i - 1].partition, stat->partition) != 0;
        totals.rows += stat->num_writes;
    }
    return totals;
}

static json_t *describe_instant(const tl_instant *instant) {
    static const char *const states[] = {"requested", "inflight", "completed"};
    const tl_commit *commit = instant->commit;
    commit_totals totals = commit ? add_up(commit) : (commit_totals){0};
    const struct {
        const char *name;
        int64_t value;
    } counts[] = {
        {"num_inserts", totals.inserts}, {"num_updates", totals.updates},   {"num_deletes", totals.deletes},
        {"num_late", totals.late},       {"files", totals.files},           {"bytes", totals.bytes},
        {"new_files", totals.new_files}, {"partitions", totals.partitions}, {"rows", totals.rows},
    };

    json_t *json = json_object();
    json = json_with_member(json, "requested_time", json_of_text(instant->requested));
    json = json_with_member(json, "completion_time", json_of_text(instant->completed));
    json = json_with_member(json, "action", json_of_text(tl_instant_action_name(instant)));
    json = json_with_member(json, "state", json_of_text(states[instant->state]));
    json = json_with_member(json, "archived", json_boolean(!instant->file_name));
    json = json_with_member(json, "file_name", json_of_text(instant->file_name));
    json = json_with_member(json, "operation", json_of_text(commit ? tl_commit_operation_name(commit) : NULL));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json = json_with_member(json, counts[i].name, json_of_count(commit ? counts[i].value : -1));
    json = json_with_member(json, "num_moved", json_of_count(commit ? commit->num_moved : -1));
    return json;
}

static parka_status print_timeline(inspection *in, parka_error *err) {
    buf_put_byte(&in->out, '[');
    for (size_t i = 0; i < in->state->timeline.count; i++)
        TRY(print_item(in, i, describe_instant(&in->state->timeline.at[i]), err));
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

static json_t *describe_slice(const view_slice *slice) {
    int64_t base_bytes = slice->base ? (int64_t)slice->base->size : 0;
    json_t *logs = json_array();
    for (size_t i = 0; i < slice->num_logs; i++) logs = json_with_item(logs, json_of_text(slice->logs[i]->name));

    json_t *json = json_object();
    json = json_with_member(json, "partition", json_of_text(slice->group->partition));
    json = json_with_member(json, "file_id", json_of_text(slice->group->file_id));
    json = json_with_member(json, "base_instant", json_of_text(view_slice_instant(slice)));
    json = json_with_member(json, "base_file", json_of_text(slice->base ? slice->base->name : NULL));
    json = json_with_member(json, "base_bytes", json_of_count(base_bytes));
    json = json_with_member(json, "log_files", logs);
    return json_with_member(json, "log_bytes", json_of_count((int64_t)view_slice_bytes(slice) - base_bytes));
}

static parka_status print_slices(inspection *in, parka_error *err) {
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

    buf_put_byte(&in->out, '[');
    for (size_t i = 0; i < count; i++) TRY(print_item(in, i, describe_slice(&slices[i]), err));
    buf_put_byte(&in->out, ']');
    return PARKA_OK;
}

static json_t *with_original_names(json_t *names, const col_field *field) {
    if (field->original_name) names = json_with_member(names, field->name, json_of_text(field->original_name));
    for (size_t i = 0; i < field->num_children; i++) names = with_original_names(names, &field->children[i]);
    return names;
}

static json_t *describe_column(const col_field *column) {
    char type[COL_TYPE_TEXT_SIZE];
    json_t *json = json_object();
    json = json_with_member(json, "name", json_of_text(column->name));
    json = json_with_member(json, "type", json_of_text(col_type_text(column, type)));
    json = json_with_member(json, "nullable", json_boolean(column->nullable));
    if (column->inferred) json = json_with_member(json, "inferred", json_true());
    if (column->untyped) json = json_with_member(json, "untyped", json_true());

    json_t *comment = comment_of(column);
    if (!json_is_null(comment)) json = json_with_member(json, "comment", comment);

    json_t *names = with_original_names(json_object(), column);
    if (!names || json_object_size(names)) return json_with_member(json, "original_names", names);
    json_decref(names);
    return json;
}

static json_t *describe_definition(const tbl_state *state, const col_field *columns) {
    const tbl_config *config = &state->config;
    json_t *json = json_object();
    json = json_with_member(json, "name", json_of_text(config->name));
    json = json_with_member(json, "uri", json_of_text(state->env->store->uri));
    json = json_with_member(json, "table_type", json_of_text(config->mor ? "mor" : "cow"));
    json = json_with_member(json, "table_version", json_of_count(config->version));
    json = json_with_member(json, "record_key", json_of_texts(config->key_fields));
    json = json_with_member(json, "ordering_fields", json_of_texts(config->ordering_fields));
    json = json_with_member(json, "partition_by", json_of_texts(config->partition_fields));
    json = json_with_member(json, "merge_mode",
                            json_of_text(config->event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING"));
    json = json_with_member(json, "cdc", json_boolean(config->cdc));

    json_t *list = json_array();
    for (size_t i = 0; i < columns->num_children; i++)
        list = json_with_item(list, describe_column(&columns->children[i]));
    return json_with_member(json, "columns", list);
}

static json_t *with_history(json_t *json, const tl_timeline *timeline) {
    const tl_instant *latest = tl_latest_write(timeline, TL_NOW);
    int64_t commits = 0, pending = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        commits += timeline->at[i].commit && timeline->at[i].file_name;
        pending += !timeline->at[i].completed;
    }
    json = json_with_member(json, "commits", json_of_count(commits));
    json = json_with_member(json, "pending", json_of_count(pending));
    return json_with_member(json, "latest_commit", latest ? describe_instant(latest) : json_null());
}

/* Secrets are masked. */
static json_t *describe_properties(mem_pool *mem, const properties *props) {
    json_t *json = json_object();
    buf shown = {.mem = mem};
    for (size_t i = 0; i < props->count; i++) {
        shown.size = 0;
        secret_put_shown(&shown, props->at[i].key, props->at[i].value);
        const char *text = buf_text(&shown);
        json = json_with_member(json, props->at[i].key, shown.failed ? NULL : json_of_text(text));
    }
    buf_clear(&shown);
    return json;
}

static json_t *with_constraints(json_t *json, const properties *props) {
    json_t *checks = json_object(), *not_null = json_array();
    for (const parka_option *each = props->at; each < props->at + props->count; each++) {
        if (text_starts(each->key, CONSTRAINT_PREFIX))
            checks = json_with_member(checks, each->key + strlen(CONSTRAINT_PREFIX), json_of_text(each->value));
        if (text_starts(each->key, NOT_NULL_PREFIX))
            not_null = json_with_item(not_null, json_of_text(each->key + strlen(NOT_NULL_PREFIX)));
    }
    return json_with_member(json_with_member(json, "constraints", checks), "not_null", not_null);
}

/* The members that the outline and the description share. */
static parka_status describe_outline(inspection *in, json_t **out, parka_error *err) {
    tbl_schema schema;
    TRY(schema_load(in->state, TL_NOW, &in->a, &schema, err));
    json_t *json = with_history(describe_definition(in->state, &schema.user), &in->state->timeline);
    json = with_constraints(json, &in->state->config.props);
    *out = json_with_member(json, "properties", describe_properties(in->a.mem, &in->state->config.props));
    return PARKA_OK;
}

static parka_status print_outline(inspection *in, parka_error *err) {
    tbl_index index;
    json_t *json;
    TRY(index_settle(&in->table->options, &in->state->config, &index, err));
    TRY(describe_outline(in, &json, err));
    return json_print_new(json_with_member(json, "global_index", json_boolean(index.global)), &in->out, err);
}

/* How far back the table can be read, and the policy that decides it. */
static json_t *with_reach(json_t *json, const tbl_view *view, const tbl_retention *retention) {
    static const char *const policies[] = {
        [KEEP_COMMITS] = "commits", [KEEP_VERSIONS] = "file_versions", [KEEP_HOURS] = "hours"};
    const tl_timeline *timeline = &view->state->timeline;
    const char *earliest = view_earliest_whole(view);
    int64_t archived = 0;
    for (size_t i = 0; i < timeline->count; i++) archived += timeline->at[i].commit && !timeline->at[i].file_name;
    json = json_with_member(json, "archived_commits", json_of_count(archived));
    json = json_with_member(json, "earliest_commit", json_of_text(*earliest ? earliest : NULL));
    return json_with_member(
        json, "cleaning",
        json_pack("{sb ss sI so}", "automatic", retention->automatic, "policy", policies[retention->policy], "retained",
                  (json_int_t)retention->amount, "retained_bytes",
                  json_of_count(retention->most_history_bytes ? (int64_t)retention->most_history_bytes : -1)));
}

static parka_status print_description(inspection *in, parka_error *err) {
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

    json_t *json;
    TRY(describe_outline(in, &json, err));
    json = json_with_member(json, "partitions", json_of_count((int64_t)totals.partitions));
    json = json_with_member(json, "file_groups", json_of_count((int64_t)totals.groups));
    json = json_with_member(json, "log_files", json_of_count((int64_t)totals.logs));
    json = json_with_member(json, "bytes", json_of_count((int64_t)(totals.base_bytes + totals.log_bytes)));
    json = json_with_member(json, "history_bytes", json_of_count((int64_t)totals.history_bytes));
    json = with_reach(json, &view, &settings.retention);
    json = json_with_member(json, "checkpoints", describe_properties(in->a.mem, &checkpoints));
    json = json_with_member(json, "holds", describe_properties(in->a.mem, &holds));
    return json_print_new(json, &in->out, err);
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

static json_t *describe_index(const mdt_definition *index) {
    const char *type = index->kind == MDT_SECONDARY ? "secondary_index" : index->name;
    if (index->kind == MDT_EXPRESSION) type = mdt_index_name(index->has_blooms ? MDT_BLOOM_FILTERS : MDT_COLUMN_STATS);
    return json_pack("{so ss so so}", "name", json_of_text(index->name), "type", type, "column",
                     json_of_text(index->column), "expression",
                     json_of_text(index->kind == MDT_EXPRESSION ? index->function : NULL));
}

static parka_status print_indexes(inspection *in, parka_error *err) {
    mdt_definitions named;
    TRY(mdt_definitions_of_listed(in->state, MDT_NAMED, &in->a, &named, err));

    json_t *all = json_array();
    for (mdt_index i = MDT_FILES; i < MDT_FIRST_NAMED; i++) {
        if (mdt_listed(&in->state->config) & MDT_BIT(i)) all = json_with_item(all, describe_index(mdt_fixed(i)));
    }
    for (size_t i = 0; i < named.count; i++) all = json_with_item(all, describe_index(&named.at[i]));
    return json_print_new(all, &in->out, err);
}

parka_status parka_table_indexes(parka_table *table, char **out_json, parka_error *err) {
    return inspect(table, false, NULL, print_indexes, out_json, err);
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
