/* A version is {max_column_id, version_id, type: "record", fields: [{id, name, optional, type}]}, as Hudi's SerDeHelper
 * writes it. */
#include "table/schema/field_ids.h"

#include "table/timeline/avro_models.h"

static json_t *simple_type(const col_field *field) {
    static const char *const names[] = {[COL_BOOL] = "boolean", [COL_INT32] = "int",     [COL_INT64] = "long",
                                        [COL_FLOAT] = "float",  [COL_DOUBLE] = "double", [COL_DATE] = "date",
                                        [COL_TIME] = "time",    [COL_STRING] = "string", [COL_BINARY] = "binary"};
    if (field->kind == COL_DECIMAL) return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
    if (field->kind == COL_FIXED) return json_sprintf("fixed[%d]", field->width);
    if (field->kind == COL_TIMESTAMP) return json_string(field->utc ? "timestamp" : "local-timestamp-micros");
    return json_string(names[field->kind]);
}

static json_t *new_type(const col_field *field, json_int_t *last_id);

static bool add_member(json_t *record, const col_field *member, json_int_t *last_id) {
    json_int_t id = ++*last_id;
    return json_add_to_list(record, "fields",
                            json_pack("{sI ss sb so}", "id", id, "name", member->name, "optional", member->nullable,
                                      "type", new_type(member, last_id)));
}

static json_t *new_type(const col_field *field, json_int_t *last_id) {
    if (!col_is_nested(field)) return simple_type(field);
    if (field->kind == COL_LIST) {
        json_int_t id = ++*last_id;
        return json_pack("{ss sI so sb}", "type", "array", "element_id", id, "element",
                         new_type(field->children, last_id), "element_optional", field->children->nullable);
    }

    if (field->kind == COL_MAP) {
        const col_field *value = &field->children->children[1];
        json_int_t id = *last_id += 2;
        return json_pack("{ss sI ss sI so sb}", "type", "map", "key_id", id - 1, "key", "string", "value_id", id,
                         "value", new_type(value, last_id), "value_optional", value->nullable);
    }

    json_t *record = json_pack("{ss s[]}", "type", "record", "fields");
    bool ok = record;
    for (size_t i = 0; ok && i < field->num_children; i++) ok = add_member(record, &field->children[i], last_id);
    return json_if_whole(record, ok);
}

static json_t *member_named(const json_t *record, const char *name) {
    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        if (text_equal(json_text_at(json_array_get(fields, i), "name"), name)) return json_array_get(fields, i);
    }
    return NULL;
}

static parka_status grow_record(json_t *record, const col_field *before, const col_field *after, json_int_t *last_id,
                                parka_error *err);

/* Brings the type that is the member `key` of `holder` from `before` to `after`. */
static parka_status grow_type(json_t *holder, const char *key, const col_field *before, const col_field *after,
                              json_int_t *last_id, parka_error *err) {
    json_t *type = json_object_get(holder, key);
    if (after->kind == COL_STRUCT) return grow_record(type, before, after, last_id, err);
    if (after->kind == COL_LIST) return grow_type(type, "element", before->children, after->children, last_id, err);
    if (after->kind == COL_MAP)
        return grow_type(type, "value", &before->children->children[1], &after->children->children[1], last_id, err);
    return col_same_type(before, after) || json_put(holder, key, simple_type(after)) ? PARKA_OK : err_memory(err);
}

static parka_status grow_record(json_t *record, const col_field *before, const col_field *after, json_int_t *last_id,
                                parka_error *err) {
    for (const col_field *member = after->children; member < after->children + after->num_children; member++) {
        size_t old = col_field_find(before, member->name);
        json_t *known = member_named(record, member->name);
        if ((old != COL_ABSENT) != (known != NULL)) {
            return err_set(err, PARKA_UNSUPPORTED,
                           "the table uses schema-on-read, but its schema and its history disagree on '%s', as after a "
                           "write without hoodie.schema.on.read.enable; write to it from Spark with that option first",
                           member->name);
        }
        if (known) TRY(grow_type(known, "type", &before->children[old], member, last_id, err));
        else if (!add_member(record, member, last_id)) return err_memory(err);
    }
    return PARKA_OK;
}

static json_t *find_version(const json_t *history, int64_t id) {
    const json_t *versions = json_object_get(history, "schemas");
    for (size_t i = 0; i < json_array_size(versions); i++) {
        if (json_integer_value(json_object_get(json_array_get(versions, i), "version_id")) == id)
            return json_array_get(versions, i);
    }
    return NULL;
}

static parka_status print_into(const json_t *json, arena *a, const char **out, parka_error *err) {
    buf text = {.mem = a->mem};
    parka_status rc = json_print(json, &text, err);
    *out = arena_adopt(a, &text);
    return rc || *out ? rc : err_memory(err);
}

static bool add_version(json_t *history, json_t *version, int64_t id) {
    return json_put(version, "version_id", json_integer(id)) &&
           !json_array_insert(json_object_get(history, "schemas"), 0, version);
}

parka_status field_ids_evolve(const tbl_state *state, const tbl_schema *table, const col_field *columns, arena *a,
                              const schema_history **out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    json_t *history = json_loads(table->history->json, 0, NULL);
    json_t *version = json_deep_copy(find_version(history, table->history->current->from));
    json_int_t last_id = json_integer_value(json_object_get(version, "max_column_id"));
    const char *text;
    schema_history *grown;
    parka_status rc;
    *out = table->history;

    TRY_DONE(version ? grow_record(version, &table->user, columns, &last_id, err) : err_memory(err));
    if (col_same_type(&table->user, columns)) goto done;
    /* Until the commit has an instant, any time will do that is after every file that there is. */
    int64_t id = strtoll(timeline->at[timeline->count - 1].requested, NULL, 10) + 1;
    bool ok = json_put(version, "max_column_id", json_integer(last_id)) && add_version(history, version, id);
    TRY_DONE(ok ? print_into(history, a, &text, err) : err_memory(err));
    TRY_DONE(schema_history_parse(a, text, &grown, err));
    grown->current = grown->at;
    grown->is_uncommitted = true;
    *out = grown;

done:
    json_decref(version);
    json_decref(history);
    return rc;
}

/* Removes the history files of instants that are archived or undone, as Spark does, and any from an earlier try of
 * this commit. The file that is in force stays, since this commit may yet fail. */
static parka_status remove_outdated(const tbl_state *state, const char *instant, const char *in_force, arena *a,
                                    parka_error *err) {
    store *s = state->env->store;
    store_listing names;
    TRY(s->ops->list(s, SCHEMA_HISTORY_FOLDER, false, a, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.at[i].name, *time = arena_strndup(a, name, text_digits(name));
        const char *key = store_join(a, SCHEMA_HISTORY_FOLDER, name);
        if (!time || !key) return err_memory(err);
        bool outdated = !tl_find_write(&state->timeline, time) || !strcmp(time, instant);
        if (*time && outdated && strcmp(name, in_force) != 0) TRY(s->ops->remove(s, key, false, err));
    }
    return PARKA_OK;
}

parka_status field_ids_store(const tbl_state *fresh, const schema_history *history, const char *instant,
                             const char *completed, arena *a, const char **out, parka_error *err) {
    store *s = fresh->env->store;
    const schema_history *stored;
    TRY(schema_history_load(fresh, TL_NOW, a, &stored, err));
    if (!stored) return err_set(err, PARKA_CONFLICT, "the table's schema history was removed meanwhile");

    json_t *own = json_loads(history->json, 0, NULL), *all = json_loads(stored->json, 0, NULL);
    json_t *version = find_version(own, history->current->from);
    const char *name = tbl_has_completion_times(&fresh->config)
                           ? arena_printf(a, "%s_%s.schemacommit", instant, completed)
                           : arena_printf(a, "%s.schemacommit", instant);
    const char *key = name ? store_join(a, SCHEMA_HISTORY_FOLDER, name) : NULL, *text;
    bool ok =
        key && version && all && (!history->is_uncommitted || add_version(all, version, strtoll(instant, NULL, 10)));
    parka_status rc;
    TRY_DONE(ok ? print_into(version, a, out, err) : err_memory(err));
    TRY_DONE(print_into(all, a, &text, err));
    TRY_DONE(remove_outdated(fresh, instant, stored->file_name, a, err));
    rc = s->ops->create(s, key, span_of_text(text), err);

done:
    json_decref(own);
    json_decref(all);
    return rc;
}
