#include "metadata/definitions.h"

#include "column/batch.h"
#include "metadata/layout.h"
#include "metadata/records/stats_values.h"
#include "table/timeline/avro_models.h"

#define DEFAULT_USER_COLUMNS 32

static const char *file_of(const tbl_state *state) {
    const char *path = props_get(&state->config.props, MDT_DEFINITIONS_PATH);
    return path && store_key_is_safe(path) && text_starts(path, ".hoodie/") ? path : MDT_DEFINITIONS_FILE;
}

/* Gives an empty object if there is no file. */
static parka_status read_file(const tbl_state *state, json_t **out, parka_error *err) {
    buf text = {.mem = state->env->mem};
    parka_status rc = store_read(state->env->store, file_of(state), &text, err);
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;
    if (!rc && (rc = tl_body_parse(text.mem, buf_span(&text), out, err))) err_prefix(err, rc, "%s", file_of(state));
    buf_clear(&text);
    return rc;
}

static json_t *definition_of(const json_t *file, mdt_index index) {
    return json_object_get(json_object_get(file, "indexDefinitions"), mdt_index_name(index));
}

parka_status mdt_record_index_is_partitioned(const tbl_state *state, bool *out, parka_error *err) {
    json_t *file;
    TRY(read_file(state, &file, err));
    const json_t *options = json_object_get(definition_of(file, MDT_RECORD_INDEX), "indexOptions");
    *out = text_equal(json_text_at(options, "isPartitioned"), "true");
    json_decref(file);
    return PARKA_OK;
}

static mdt_column *find_column(const mdt_columns *columns, const char *path) {
    for (size_t i = 0; i < columns->count; i++) {
        if (text_equal(columns->at[i].path, path)) return &columns->at[i];
    }
    return NULL;
}

/* Adds the columns that Hudi indexes by default: the first DEFAULT_USER_COLUMNS that can have statistics, and three
 * meta columns. Before version 8 it took every column. */
static void add_defaults(const tbl_config *config, const col_field *stored, mdt_columns *out) {
    bool all = !tbl_has_index_definitions(config);
    for (size_t i = 0, taken = 0; i < stored->num_children && (all || taken < DEFAULT_USER_COLUMNS); i++) {
        const col_field *field = &stored->children[i];
        bool left_out =
            i < META_COUNT && (!config->has_meta_columns || (!all && (i == META_SEQUENCE || i == META_FILE_NAME)));
        if (left_out || !mdt_stats_cover(field, out->typed)) continue;
        out->at[out->count++] = (mdt_column){field->name, field, i, false};
        taken += i >= META_COUNT;
    }
}

/* Marks as defined the default columns that `names` has. Returns whether `names` is just the first few of them. */
static bool marks_first_defaults(const json_t *names, mdt_columns *columns) {
    size_t marked = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        mdt_column *column = find_column(columns, json_string_value(json_array_get(names, i)));
        if (column) column->defined = true;
    }
    while (marked < columns->count && columns->at[marked].defined) marked++;
    return marked == json_array_size(names);
}

static parka_status choose_columns(const tbl_state *state, const col_field *stored, const json_t *definition, arena *a,
                                   mdt_columns *out, parka_error *err) {
    const json_t *names = json_object_get(definition, "sourceFields");
    const char *version = json_text_at(definition, "version");
    *out = (mdt_columns){.typed =
                             definition ? version && !text_equal(version, "V1") : tbl_has_typed_stats(&state->config)};

    TRY(ARENA_NEW(a, out->at, stored->num_children + json_array_size(names), err));
    add_defaults(&state->config, stored, out);
    if (marks_first_defaults(names, out)) return PARKA_OK;

    out->count = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        mdt_column column = {arena_strdup(a, text_or(json_string_value(json_array_get(names, i)), "")),
                             .defined = true};
        if (!column.path) return err_memory(err);
        column.field = col_field_at_path(stored, column.path, &column.top);
        if (column.field && mdt_stats_cover(column.field, out->typed) && !find_column(out, column.path))
            out->at[out->count++] = column;
    }
    return PARKA_OK;
}

parka_status mdt_columns_load(const tbl_state *state, const tbl_schema *schema, arena *a, mdt_columns *out,
                              parka_error *err) {
    json_t *file;
    TRY(read_file(state, &file, err));
    parka_status rc = choose_columns(state, &schema->stored, definition_of(file, MDT_COLUMN_STATS), a, out, err);
    json_decref(file);
    return rc;
}

static json_t *make_definition(const tbl_config *config, mdt_index index, const mdt_columns *columns) {
    const char *name = mdt_index_name(index);
    bool stats = index == MDT_COLUMN_STATS;
    json_t *definition = json_pack("{ss ss ss s[] s{}}", "indexName", name, "indexType", name, "indexFunction",
                                   stats ? name : "", "sourceFields", "indexOptions");
    bool ok = definition;
    if (ok && tbl_has_typed_stats(config))
        ok = json_put(definition, "version", json_string(stats && columns->typed ? "V2" : "V1"));
    if (ok && !stats) ok = json_put(json_object_get(definition, "indexOptions"), "isPartitioned", json_string("false"));
    for (size_t i = 0; ok && stats && i < columns->count; i++)
        ok = json_add_to_list(definition, "sourceFields", json_string(columns->at[i].path));
    return json_if_whole(definition, ok);
}

static int put_text(const char *text, size_t size, void *out) {
    buf_put(out, text, size);
    return 0;
}

parka_status mdt_define(const tbl_state *state, mdt_indexes added, const mdt_columns *columns, parka_error *err) {
    static const mdt_index defined[] = {MDT_COLUMN_STATS, MDT_RECORD_INDEX};
    store *s = state->env->store;
    buf text = {.mem = state->env->mem};
    json_t *file;

    TRY(read_file(state, &file, err));
    bool ok = json_object_get(file, "indexDefinitions") || json_put(file, "indexDefinitions", json_object());
    for (size_t i = 0; ok && i < COUNT_OF(defined); i++) {
        ok = !(added & MDT_BIT(defined[i])) ||
             json_put(json_object_get(file, "indexDefinitions"), mdt_index_name(defined[i]),
                      make_definition(&state->config, defined[i], columns));
    }

    ok = ok && !json_dump_callback(file, put_text, &text, JSON_INDENT(2)) && !text.failed;
    parka_status rc = ok ? s->ops->replace(s, file_of(state), buf_span(&text), err) : err_memory(err);
    json_decref(file);
    buf_clear(&text);
    return rc;
}
