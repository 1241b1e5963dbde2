#include "metadata/definitions.h"

#include "column/batch.h"
#include "metadata/records/stats_values.h"
#include "table/timeline/avro_models.h"

#define DEFAULT_USER_COLUMNS 32

static parka_status read_file(const tbl_state *state, json_t **out, parka_error *err) {
    return index_definitions_read(state->env, &state->config.props, out, err);
}

static int put_text(const char *text, size_t size, void *out) {
    buf_put(out, text, size);
    return 0;
}

/* Takes over `file`. Unless `is_built`, memory ran out while it was changed. */
static parka_status write_file(const tbl_state *state, json_t *file, bool is_built, parka_error *err) {
    store *s = state->env->store;
    buf text = {.mem = state->env->mem};
    bool is_printed = is_built && !json_dump_callback(file, put_text, &text, JSON_INDENT(2)) && !text.failed;
    parka_status rc = is_printed
                          ? s->ops->replace(s, index_definitions_path(&state->config.props), buf_span(&text), err)
                          : err_memory(err);
    json_decref(file);
    buf_clear(&text);
    return rc;
}

/* Gives the file's object of definitions, which is added if it has none. NULL when out of memory. */
static json_t *all_definitions(json_t *file) {
    if (!json_object_get(file, "indexDefinitions")) (void)json_put(file, "indexDefinitions", json_object());
    return json_object_get(file, "indexDefinitions");
}

static json_t *definition_of(const json_t *file, mdt_index index) {
    return json_object_get(json_object_get(file, "indexDefinitions"), mdt_index_name(index));
}

/* ---- Statistics and the record index ---- */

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

    /* A definition from before or after a change of the columns does not say which of the present ones are meant. */
    bool is_outdated = false;
    for (size_t i = 0; i < json_array_size(names); i++)
        is_outdated |= !col_field_at_path(stored, text_or(json_string_value(json_array_get(names, i)), ""), NULL);
    if (!is_outdated) out->count = 0;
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

static json_t *make_definition(const tbl_config *config, mdt_index index, const mdt_columns *columns,
                               bool is_partitioned) {
    const char *name = mdt_index_name(index);
    bool stats = index == MDT_COLUMN_STATS;
    json_t *definition = json_pack("{ss ss ss s[] s{}}", "indexName", name, "indexType", name, "indexFunction",
                                   stats ? name : "", "sourceFields", "indexOptions");
    bool ok = definition;
    if (ok && tbl_has_typed_stats(config))
        ok = json_put(definition, "version", json_string(stats && columns->typed ? "V2" : "V1"));
    if (ok && !stats)
        ok = json_put(json_object_get(definition, "indexOptions"), "isPartitioned",
                      json_string(is_partitioned ? "true" : "false"));
    for (size_t i = 0; ok && stats && i < columns->count; i++)
        ok = json_add_to_list(definition, "sourceFields", json_string(columns->at[i].path));
    return json_if_whole(definition, ok);
}

parka_status mdt_define(const tbl_state *state, mdt_indexes added, const mdt_columns *columns, parka_error *err) {
    static const mdt_index defined[] = {MDT_COLUMN_STATS, MDT_RECORD_INDEX};
    json_t *file;
    TRY(read_file(state, &file, err));

    json_t *all = all_definitions(file);
    bool ok = all;
    for (size_t i = 0; ok && i < COUNT_OF(defined); i++) {
        ok = !(added & MDT_BIT(defined[i])) ||
             json_put(all, mdt_index_name(defined[i]),
                      make_definition(&state->config, defined[i], columns, added & MDT_PER_PARTITION));
    }
    return write_file(state, file, ok, err);
}

/* ---- Named indexes ---- */

static parka_status parse_named(const tbl_config *config, const char *name, const json_t *stored, arena *a,
                                mdt_definition *out, parka_error *err) {
    const json_t *columns = json_object_get(stored, "sourceFields");
    const char *column = json_string_value(json_array_get(columns, 0)), *version = json_text_at(stored, "version");
    const char *type = text_or(json_text_at(stored, "indexType"), ""), *key;
    json_t *value;

    TRY(mdt_definition_start(name, a, out, err));
    out->has_blooms = out->kind == MDT_EXPRESSION && text_equal(type, mdt_index_name(MDT_BLOOM_FILTERS));
    out->is_v2 = version ? text_equal(version, "V2") : tbl_has_v2_indexes(config);
    bool has_known_type =
        out->kind == MDT_SECONDARY || out->has_blooms || text_equal(type, mdt_index_name(MDT_COLUMN_STATS));
    bool has_known_version = !version || out->is_v2 || text_equal(version, "V1");
    if (!column || json_array_size(columns) != 1 || !has_known_type || !has_known_version)
        return mdt_refuse("index", name, err);

    out->column = arena_strdup(a, column);
    out->function = arena_strdup(a, text_or(json_text_at(stored, "indexFunction"), ""));
    json_object_foreach(json_object_get(stored, "indexOptions"), key, value) {
        if (json_is_string(value)) props_set(&out->arguments, key, json_string_value(value));
    }
    return out->column && out->function ? props_status(&out->arguments, err) : err_memory(err);
}

static parka_status pick_named(const tbl_config *config, json_t *file, text_list listed, mdt_indexes revived, arena *a,
                               mdt_definitions *out, parka_error *err) {
    json_t *all = json_object_get(file, "indexDefinitions"), *stored;
    const char *name;

    /* Spark empties the file for a moment whenever it writes it, and that must not pass for a drop. */
    if (!all && listed.count) {
        return err_set(err, PARKA_CORRUPT, "%s is missing or empty; `parka index drop TABLE %s` does without it",
                       index_definitions_path(&config->props), listed.at[0]);
    }

    TRY(ARENA_NEW(a, out->at, json_object_size(all) + 1, err));
    for (size_t i = 0; i < listed.count; i++) {
        stored = json_object_get(all, listed.at[i]);
        if (stored) TRY(parse_named(config, listed.at[i], stored, a, &out->at[out->count++], err));
    }

    json_object_foreach(all, name, stored) {
        bool is_wanted = revived & MDT_NAMED & MDT_BIT(mdt_index_named(name)) && !text_list_has(listed, name);
        if (!is_wanted || out->count == MDT_MOST_NAMED) continue;
        TRY(parse_named(config, name, stored, a, &out->at[out->count], err));
        out->at[out->count++].is_v2 = tbl_has_v2_indexes(config);
    }
    return PARKA_OK;
}

static parka_status load_named(const tbl_state *state, mdt_indexes kinds, mdt_indexes revived, arena *a,
                               mdt_definitions *out, parka_error *err) {
    text_list listed;
    json_t *file;
    *out = (mdt_definitions){0};
    TRY(mdt_listed_names(&state->config, kinds, a, &listed, err));
    if (!listed.count && !(revived & MDT_NAMED)) return ARENA_NEW(a, out->at, 1, err);

    TRY(read_file(state, &file, err));
    parka_status rc = pick_named(&state->config, file, listed, revived, a, out, err);
    json_decref(file);
    return rc;
}

parka_status mdt_definitions_of_listed(const tbl_state *state, mdt_indexes kinds, arena *a, mdt_definitions *out,
                                       parka_error *err) {
    *out = (mdt_definitions){0};
    return kinds & MDT_NAMED & mdt_listed(&state->config) ? load_named(state, kinds, 0, a, out, err) : PARKA_OK;
}

parka_status mdt_definitions_to_build(const tbl_state *state, mdt_indexes revived, arena *a, mdt_definitions *out,
                                      parka_error *err) {
    return load_named(state, MDT_NAMED, revived, a, out, err);
}

/* Definitions have had a version since table version 9. */
static bool store_named(const tbl_config *config, const mdt_definition *index, json_t *all) {
    if (!json_object_get(all, index->name) &&
        !json_put(all, index->name,
                  json_pack("{ss ss ss s[s] s{}}", "indexName", index->name, "indexType", "secondary_index",
                            "indexFunction", index->function, "sourceFields", index->column, "indexOptions")))
        return false;

    json_t *stored = json_object_get(all, index->name);
    if (tbl_has_v2_indexes(config) || index->is_v2)
        return json_put(stored, "version", json_string(index->is_v2 ? "V2" : "V1"));
    json_object_del(stored, "version");
    return true;
}

parka_status mdt_define_named(const tbl_state *state, const mdt_definitions *named, parka_error *err) {
    json_t *file;
    TRY(read_file(state, &file, err));

    json_t *all = all_definitions(file);
    bool ok = all;
    for (size_t i = 0; ok && i < named->count; i++) ok = store_named(&state->config, &named->at[i], all);
    return write_file(state, file, ok, err);
}

parka_status mdt_undefine(const tbl_state *state, text_list names, mdt_indexes kinds, parka_error *err) {
    json_t *file;
    bool is_changed = false;
    parka_status rc = read_file(state, &file, err);
    if (rc) return rc == PARKA_CORRUPT ? PARKA_OK : rc; /* Such a file defines nothing. */

    for (size_t i = 0; i < names.count; i++) {
        if (kinds & MDT_BIT(mdt_index_named(names.at[i])))
            is_changed |= !json_object_del(json_object_get(file, "indexDefinitions"), names.at[i]);
    }
    if (is_changed) return write_file(state, file, true, err);
    json_decref(file);
    return PARKA_OK;
}
