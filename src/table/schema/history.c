/* Schema-on-read. Each version of the schema gives every field an id that outlives renames, and a file's instant
 * selects the version that it was written with. Only ids and names matter here: types come from the Avro schema. */
#include "table/schema/schema.h"

#include "table/timeline/pending_undo.h"

#define NO_SUCH_NAME "(added later)"

static parka_status make_children(arena *a, id_node *node, size_t count, parka_error *err) {
    node->num_children = count;
    return ARENA_NEW(a, node->children, count + 1, err);
}

static parka_status read_type(arena *a, const json_t *type, id_node *node, parka_error *err) {
    const json_t *fields = json_object_get(type, "fields");
    if (json_object_get(type, "element")) {
        TRY(make_children(a, node, 1, err));
        return read_type(a, json_object_get(type, "element"), node->children, err);
    }

    if (json_object_get(type, "value")) {
        TRY(make_children(a, node, 1, err));
        TRY(make_children(a, node->children, 2, err));
        return read_type(a, json_object_get(type, "value"), &node->children->children[1], err);
    }

    if (fields) TRY(make_children(a, node, json_array_size(fields), err));
    for (size_t i = 0; i < node->num_children; i++) {
        const json_t *field = json_array_get(fields, i);
        id_node *child = &node->children[i];
        child->id = json_integer_value(json_object_get(field, "id"));
        child->name = arena_strdup(a, text_or(json_string_value(json_object_get(field, "name")), ""));
        TRY(child->name ? read_type(a, json_object_get(field, "type"), child, err) : err_memory(err));
    }
    return PARKA_OK;
}

static int64_t number_of(const char *instant) { return strtoll(instant, NULL, 10); }

/* The version that was in force at the instant, or the oldest if none was. */
static const schema_version *version_at(const schema_history *history, int64_t instant) {
    const schema_version *found = NULL, *oldest = history->at;
    for (const schema_version *version = history->at; version < history->at + history->count; version++) {
        if (version->from < oldest->from) oldest = version;
        if (version->from <= instant && (!found || version->from > found->from)) found = version;
    }
    return found ? found : oldest;
}

const schema_version *schema_history_oldest(const schema_history *history) { return version_at(history, INT64_MIN); }

bool schema_history_has(const schema_history *history, int64_t version) {
    return version_at(history, version)->from == version;
}

parka_status schema_history_parse(arena *a, const char *text, schema_history **out, parka_error *err) {
    schema_history *history;
    json_t *json = NULL;
    parka_status rc;

    TRY(ARENA_NEW(a, history, 1, err));
    *out = history;
    history->json = text;
    TRY_DONE(tl_body_parse(a->mem, span_of_text(text), &json, err));
    const json_t *schemas = json_object_get(json, "schemas");
    TRY_DONE(ARENA_NEW(a, history->at, json_array_size(schemas) + 1, err));
    for (size_t i = 0; i < json_array_size(schemas); i++) {
        schema_version *version = &history->at[history->count];
        version->from = json_integer_value(json_object_get(json_array_get(schemas, i), "version_id"));
        TRY_DONE(read_type(a, json_array_get(schemas, i), &version->root, err));
        history->count++;
    }

done:
    json_decref(json);
    return rc;
}

static parka_status read_versions(const tbl_state *state, const char *name, arena *a, schema_history **out,
                                  parka_error *err) {
    const char *key = store_join(a, SCHEMA_HISTORY_FOLDER, name);
    buf bytes = {.mem = a->mem};
    parka_status rc = key ? store_read(state->env->store, key, &bytes, err) : err_memory(err);
    const char *text = arena_adopt(a, &bytes);
    if (!rc) rc = text ? schema_history_parse(a, text, out, err) : err_memory(err);
    return rc ? err_wrap(err, rc, "the schema history %s", name) : PARKA_OK;
}

/* The version that a commit names as its own, where it does; else the one of its time. */
static const schema_version *version_of(const schema_history *history, const tl_instant *instant) {
    const char *json = instant->commit->schema_with_ids;
    const char *named = json ? strstr(json, "\"version_id\":") : NULL;
    return version_at(history, number_of(named ? named + strlen("\"version_id\":") : instant->requested));
}

/* A restore, or a commit after an archival, removes history files that an older state would read. */
static parka_status explain_missing(const tbl_state *state, parka_status rc, arena *a, parka_error *err) {
    const tl_timeline *seen = &state->timeline;
    tl_timeline now;
    if (tl_list(state->env, &state->config, a, &now, NULL) || !now.count) return rc;
    if (strcmp(now.at[now.count - 1].requested, seen->at[seen->count - 1].requested) == 0 && !tl_is_restoring(&now))
        return rc;
    return err_set(err, PARKA_CONFLICT, "the table's schema history was replaced meanwhile; try again");
}

parka_status schema_history_load(const tbl_state *state, tl_as_of as_of, arena *a, const schema_history **out,
                                 parka_error *err) {
    store_listing names;
    const char *newest = NULL;
    *out = NULL;
    if (state->lacks_schema_history) return PARKA_OK;

    TRY(state->env->store->ops->list(state->env->store, SCHEMA_HISTORY_FOLDER, false, a, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *time = arena_strndup(a, names.at[i].name, text_digits(names.at[i].name));
        if (!time) return err_memory(err);
        if (text_ends(names.at[i].name, ".schemacommit") && tl_sees_time(&state->timeline, TL_NOW, time))
            newest = names.at[i].name;
    }

    const tl_instant *latest = tl_latest_write(&state->timeline, as_of);
    if (!latest) return PARKA_OK;
    if (!newest && !latest->commit->schema_with_ids) return PARKA_OK;

    schema_history *history;
    parka_status rc = newest ? read_versions(state, newest, a, &history, err)
                             : err_set(err, PARKA_CORRUPT,
                                       "the table uses schema-on-read, but " SCHEMA_HISTORY_FOLDER " has no history");
    if (!newest || rc == PARKA_NOT_FOUND) return explain_missing(state, rc, a, err);
    TRY(rc);

    history->file_name = newest;
    if (!history->count) return PARKA_OK;
    const tl_instant *source = schema_source(&state->timeline, as_of);
    history->current = version_of(history, source ? source : latest);
    *out = history;
    return PARKA_OK;
}

const id_node *id_node_named_near(const id_node *parent, const char *name, size_t likely) {
    for (size_t i = 0; i < parent->num_children; i++) {
        const id_node *child = &parent->children[(likely + i) % parent->num_children];
        if (text_equal(child->name, name)) return child;
    }
    return NULL;
}

const id_node *id_node_with_id_near(const id_node *parent, int64_t id, size_t likely) {
    for (size_t i = 0; i < parent->num_children; i++) {
        const id_node *child = &parent->children[(likely + i) % parent->num_children];
        if (child->id == id) return child;
    }
    return NULL;
}

/* Gives the members of `field` the names that they had `then`, going by their ids. Members of a record are matched
 * `by_name`, and the children of a list or map by position. */
static void rename_members(col_field *field, bool by_name, const id_node *now, const id_node *then) {
    for (size_t i = 0; i < field->num_children; i++) {
        col_field *child = &field->children[i];
        bool is_record = child->kind == COL_STRUCT && field->kind != COL_MAP;
        if (!by_name) {
            if (i < MIN(now->num_children, then->num_children))
                rename_members(child, is_record, &now->children[i], &then->children[i]);
            continue;
        }
        const id_node *today = id_node_named_near(now, child->name, i);
        if (!today || schema_is_meta(child->name)) continue; /* Added by a writer that kept no ids. */
        const id_node *written = id_node_with_id_near(then, today->id, i);
        child->name = written && written->name ? written->name : NO_SUCH_NAME;
        if (written) rename_members(child, is_record, today, written);
    }
}

static parka_status schema_as_of(const tbl_schema *schema, int64_t instant, arena *a, const col_field **out,
                                 parka_error *err) {
    const schema_history *history = schema->history;
    const schema_version *then = history ? version_at(history, instant) : NULL;
    *out = &schema->full;
    if (!history || then == history->current) return PARKA_OK;

    col_field *renamed;
    TRY(ARENA_NEW(a, renamed, 1, err));
    TRY(col_field_copy(a, &schema->full, renamed, err));
    rename_members(renamed, true, &history->current->root, &then->root);
    *out = renamed;
    return PARKA_OK;
}

parka_status schema_as_written(const tbl_schema *schema, const char *instant, arena *a, const col_field **out,
                               parka_error *err) {
    return schema_as_of(schema, schema->history ? number_of(instant) : 0, a, out, err);
}

parka_status schema_as_in(const tbl_schema *schema, const tbl_schema *earlier, arena *a, const col_field **out,
                          parka_error *err) {
    return schema_as_of(schema, earlier->history ? earlier->history->current->from : 0, a, out, err);
}
