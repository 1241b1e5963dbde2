/* A version is {max_column_id, version_id, type: "record", fields: [{id, name, optional, type, doc}]}, as Hudi's
 * SerDeHelper writes it. */
#include "table/schema/field_ids.h"

#include "column/cast/convert.h"
#include "column/field_equality.h"
#include "table/schema/comment.h"
#include "table/schema/origin.h"
#include "table/schema/parsed.h"
#include "table/timeline/avro_models.h"

/* ---- New fields ---- */

static json_t *simple_type(const col_field *field) {
    static const char *const names[] = {[COL_BOOL] = "boolean",  [COL_INT32] = "int",     [COL_INT64] = "long",
                                        [COL_FLOAT] = "float",   [COL_DOUBLE] = "double", [COL_DATE] = "date",
                                        [COL_STRING] = "string", [COL_BINARY] = "binary"};
    bool in_millis = field->unit == COL_MILLIS;
    switch (field->kind) {
    case COL_DECIMAL: return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
    case COL_FIXED: return json_sprintf("fixed[%d]", field->width);
    case COL_TIME: return json_string(in_millis ? "time-millis" : "time");
    case COL_TIMESTAMP:
        if (field->utc) return json_string(in_millis ? "timestamp-millis" : "timestamp");
        return json_string(in_millis ? "local-timestamp-millis" : "local-timestamp-micros");
    default: return json_string(names[field->kind]);
    }
}

/* Hudi cannot parse a history that has a vector, and gives the members of a blob or a variant ids that repeat. */
static parka_status check_can_hold(const col_field *field, const char *column, parka_error *err) {
    const char *type = field->kind == COL_NULL ? "null" : field->avro_logical_type;
    bool is_hudis = text_equal(type, "vector") || text_equal(type, "blob") || text_equal(type, "variant");
    if (is_hudis || field->kind == COL_NULL)
        return err_set(err, PARKA_UNSUPPORTED,
                       "column '%s' has the type %s, which the history that Hudi keeps of renamed, dropped and retyped "
                       "columns cannot hold",
                       column, type);
    for (size_t i = 0; i < field->num_children; i++)
        TRY(check_can_hold(&field->children[i], *column ? column : field->children[i].name, err));
    return PARKA_OK;
}

static bool put_comment(json_t *member, const col_field *field) {
    json_t *comment = comment_of(field);
    if (!json_is_null(comment)) return json_put(member, "doc", comment);
    json_object_del(member, "doc");
    return true;
}

static json_t *new_type(const col_field *field, json_int_t *last_id);

static json_t *new_member(const col_field *field, json_int_t id, json_int_t *last_id) {
    json_t *member = json_pack("{sI ss sb so}", "id", id, "name", field->name, "optional", field->nullable, "type",
                               new_type(field, last_id));
    return json_if_whole(member, member && put_comment(member, field));
}

/* As in Hudi, a record's members are numbered before what is inside them. */
static json_t *new_record(const col_field *field, json_int_t *last_id) {
    json_int_t first = *last_id + 1;
    json_t *fields = json_array();
    *last_id += (json_int_t)field->num_children;
    for (size_t i = 0; i < field->num_children; i++)
        fields = json_with_item(fields, new_member(&field->children[i], first + (json_int_t)i, last_id));
    return json_pack("{ss so}", "type", "record", "fields", fields);
}

static json_t *new_type(const col_field *field, json_int_t *last_id) {
    if (!col_is_nested(field)) return simple_type(field);
    if (field->kind == COL_STRUCT) return new_record(field, last_id);

    const col_field *item = col_item(field);
    json_int_t id = *last_id += field->kind == COL_MAP ? 2 : 1;
    if (field->kind == COL_LIST)
        return json_pack("{ss sI so sb}", "type", "array", "element_id", id, "element", new_type(item, last_id),
                         "element_optional", item->nullable);
    return json_pack("{ss sI ss sI so sb}", "type", "map", "key_id", id - 1, "key", "string", "value_id", id, "value",
                     new_type(item, last_id), "value_optional", item->nullable);
}

/* ---- Versions ---- */

json_t *field_ids_find_version(const json_t *history, int64_t id) {
    const json_t *versions = json_object_get(history, "schemas");
    for (size_t i = 0; i < json_array_size(versions); i++) {
        if (json_integer_value(json_object_get(json_array_get(versions, i), "version_id")) == id)
            return json_array_get(versions, i);
    }
    return NULL;
}

bool field_ids_add_version(json_t *history, json_t *version, int64_t id) {
    version = json_with_member(version, "version_id", json_integer(id));
    return !json_array_insert_new(json_object_get(history, "schemas"), 0, version);
}

parka_status field_ids_print(const json_t *json, arena *a, const char **out, parka_error *err) {
    buf text = {.mem = a->mem};
    parka_status rc = json_print(json, &text, err);
    *out = arena_adopt(a, &text);
    return rc || *out ? rc : err_memory(err);
}

/* Its first version becomes the current one. */
static parka_status parse_unstored(const json_t *json, arena *a, schema_history **out, parka_error *err) {
    const char *text;
    TRY(field_ids_print(json, a, &text, err));
    TRY(schema_history_parse(a, text, out, err));
    (*out)->current = (*out)->at;
    return PARKA_OK;
}

/* Most members are where they were, so the search starts at `likely`. */
static json_t *member_named(const json_t *fields, const char *name, size_t likely) {
    size_t count = json_array_size(fields);
    for (size_t i = 0; i < count; i++) {
        json_t *member = json_array_get(fields, (likely + i) % count);
        if (text_equal(json_text_at(member, "name"), name)) return member;
    }
    return NULL;
}

static const char *item_key(const col_field *field) { return field->kind == COL_LIST ? "element" : "value"; }

/* ---- The next version ---- */

typedef struct {
    json_int_t last_id;
    bool restates_types; /* The version that is edited may have older types than the table. */
} evolution;

/* An overwrite that replaces the schema may give a name to a column of quite another type. */
static bool is_same_column(const col_field *before, const col_field *after) {
    if (!col_is_nested(before) && !col_is_nested(after)) return col_can_convert(before, after, COL_CAST_STORED);
    if (before->kind != after->kind) return false;
    return after->kind == COL_STRUCT || is_same_column(col_item(before), col_item(after));
}

static parka_status evolve_record(evolution *e, json_t *record, const col_field *before, const col_field *after,
                                  parka_error *err);

/* Brings the type that is the member `key` of `holder` from `before` to `after`. */
static parka_status evolve_type(evolution *e, json_t *holder, const char *key, const col_field *before,
                                const col_field *after, parka_error *err) {
    json_t *type = json_object_get(holder, key);
    if (after->kind == COL_STRUCT) return evolve_record(e, type, before, after, err);
    if (!col_is_nested(after)) {
        bool stays = !e->restates_types && col_same_type(before, after);
        return stays || json_put(holder, key, simple_type(after)) ? PARKA_OK : err_memory(err);
    }

    const char *optional = after->kind == COL_LIST ? "element_optional" : "value_optional";
    if (col_item(after)->nullable && !json_put(type, optional, json_true())) return err_memory(err);
    return evolve_type(e, type, item_key(after), col_item(before), col_item(after), err);
}

static parka_status evolve_member(evolution *e, json_t *member, const col_field *before, const col_field *after,
                                  parka_error *err) {
    bool ok = json_put(member, "name", json_string(after->name));
    if (after->nullable && !before->nullable) ok = ok && json_put(member, "optional", json_true());
    if (!text_equal(text_or(before->avro_field_attributes, ""), text_or(after->avro_field_attributes, "")))
        ok = ok && put_comment(member, after);
    return ok ? evolve_type(e, member, "type", before, after, err) : err_memory(err);
}

static parka_status refuse_disagreement(const char *name, parka_error *err) {
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table uses schema-on-read, but its schema and its history disagree on '%s', as after a "
                   "write without hoodie.schema.on.read.enable; write to it from Spark with that option first",
                   name);
}

/* Adds to `fields` what the member `field` of the new schema is, given the `known` members of `before`. */
static parka_status add_evolved(evolution *e, const json_t *known, const col_field *before, const col_field *field,
                                json_t *fields, parka_error *err) {
    size_t old = origin_find(before, field);
    const char *old_name = old == COL_ABSENT ? field->name : before->children[old].name;
    const json_t *member = member_named(known, old_name, json_array_size(fields));
    if (field->id != ORIGIN_NONE && (old != COL_ABSENT) != (member != NULL)) return refuse_disagreement(old_name, err);

    if (old == COL_ABSENT || !is_same_column(&before->children[old], field)) {
        TRY(check_can_hold(field, field->name, err));
        json_int_t id = ++e->last_id;
        return json_array_append_new(fields, new_member(field, id, &e->last_id)) ? err_memory(err) : PARKA_OK;
    }

    /* A copy, since later members are still looked for under their old names. */
    json_t *copy = json_copy((json_t *)member);
    return json_array_append_new(fields, copy) ? err_memory(err)
                                               : evolve_member(e, copy, &before->children[old], field, err);
}

static parka_status evolve_record(evolution *e, json_t *record, const col_field *before, const col_field *after,
                                  parka_error *err) {
    const json_t *known = json_object_get(record, "fields");
    json_t *fields = json_array();
    parka_status rc = fields ? PARKA_OK : err_memory(err);

    bool is_schema = json_object_get(record, "version_id");
    for (size_t i = 0; !rc && is_schema && i < json_array_size(known); i++) {
        json_t *member = json_array_get(known, i);
        if (schema_is_meta(text_or(json_text_at(member, "name"), "")) && json_array_append(fields, member))
            rc = err_memory(err);
    }
    for (size_t i = 0; !rc && i < after->num_children; i++)
        rc = add_evolved(e, known, before, &after->children[i], fields, err);

    if (!rc && json_object_set(record, "fields", fields)) rc = err_memory(err);
    json_decref(fields);
    return rc;
}

parka_status field_ids_evolve(const tbl_state *state, const tbl_schema *table, const col_field *columns, arena *a,
                              const schema_history **out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = table->history;
    if (schema_history_describes(table->history, &table->user) && col_field_equals(&table->user, columns))
        return PARKA_OK;

    json_t *history = json_loads(table->history->json, 0, NULL);
    const json_t *current = field_ids_find_version(history, table->history->current->from);
    json_t *version = json_deep_copy(current);
    evolution e = {json_integer_value(json_object_get(version, "max_column_id")), table->history->is_first};
    schema_history *grown;
    parka_status rc;
    TRY_DONE(version ? evolve_record(&e, version, &table->user, columns, err) : err_memory(err));
    if (json_equal(version, current) && !table->history->is_first) goto done;

    /* Until the commit has an instant, any time will do that is after every file that there is. */
    int64_t id = timeline->count ? strtoll(timeline->at[timeline->count - 1].requested, NULL, 10) + 1 : 1;
    bool ok = json_put(version, "max_column_id", json_integer(e.last_id)) &&
              field_ids_add_version(history, json_incref(version), id);
    TRY_DONE(ok ? parse_unstored(history, a, &grown, err) : err_memory(err));
    grown->is_uncommitted = true;
    grown->is_first = table->history->is_first;
    *out = grown;

done:
    json_decref(version);
    json_decref(history);
    return rc;
}

/* ---- The first history ---- */

/* Gives each leaf under the member `key` of `holder` the type that it has in `then`. False if memory ran out. */
static bool take_types(json_t *holder, const char *key, const col_field *now, const col_field *then) {
    json_t *type = key ? json_object_get(holder, key) : holder;
    if (then->untyped && !col_is_nested(now)) return true;
    if (!col_is_nested(now) && !col_is_nested(then))
        return then->kind == COL_NULL || json_put(holder, key, simple_type(then));
    if (now->kind != then->kind) return true;
    if (col_is_repeated(now)) return take_types(type, item_key(now), col_item(now), col_item(then));

    bool ok = true;
    for (size_t i = 0; ok && i < now->num_children; i++) {
        size_t at = col_field_find(then, now->children[i].name);
        json_t *member = json_array_get(json_object_get(type, "fields"), i);
        if (at != COL_ABSENT) ok = take_types(member, "type", &now->children[i], &then->children[at]);
    }
    return ok;
}

static parka_status add_if_retyped(const tbl_env *env, const tl_instant *instant, const col_field *columns,
                                   const json_t *present, json_t *history, parka_error *err) {
    json_t *version = json_deep_copy(present), *last = json_array_get(json_object_get(history, "schemas"), 0);
    arena a = {.mem = env->mem};
    col_field then;
    parka_status rc = schema_parse_columns(env, &a, instant->commit->schema, &then, err);
    if (!rc && !(version && take_types(version, NULL, columns, &then))) rc = err_memory(err);

    bool differs = !rc && !json_equal(json_object_get(version, "fields"), json_object_get(last, "fields"));
    if (differs &&
        !field_ids_add_version(history, json_incref(version), last ? strtoll(instant->requested, NULL, 10) : 0))
        rc = err_memory(err);
    json_decref(version);
    arena_clear(&a);
    return rc == PARKA_UNSUPPORTED ? PARKA_OK : rc; /* Such a schema has been replaced since, and its files with it. */
}

/* With schema-on-read, Spark takes a file's types from the history and not from the file. So it could not read the
 * files from before a write widened a column, if the history began with the present types. */
static parka_status add_earlier_types(const tbl_state *state, const col_field *columns, const json_t *present,
                                      json_t *history, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    const char *last_schema = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const char *json = instant->commit ? instant->commit->schema : NULL;
        if (!json || text_equal(json, last_schema) || !strstr(json, "\"fields\"")) continue;
        TRY(add_if_retyped(state->env, instant, columns, present, history, err));
        last_schema = json;
    }

    bool has_version = json_array_size(json_object_get(history, "schemas"));
    return has_version || field_ids_add_version(history, json_deep_copy(present), 0) ? PARKA_OK : err_memory(err);
}

parka_status field_ids_start(const tbl_state *state, const tbl_schema *table, arena *a, const schema_history **out,
                             parka_error *err) {
    const col_field *columns = state->config.has_meta_columns ? &table->stored : &table->user;
    TRY(check_can_hold(columns, "", err));

    json_int_t last_id = -1;
    json_t *present = new_record(columns, &last_id), *history = json_pack("{s[]}", "schemas");
    present = json_with_member(present, "max_column_id", json_integer(last_id));
    schema_history *first;
    parka_status rc = present && history ? add_earlier_types(state, columns, present, history, err) : err_memory(err);
    if (!rc) rc = parse_unstored(history, a, &first, err);
    if (!rc) {
        first->is_first = true;
        *out = first;
    }
    json_decref(present);
    json_decref(history);
    return rc;
}
