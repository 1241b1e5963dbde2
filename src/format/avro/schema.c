/* Parses the JSON of an Avro schema. As the specification says, a logical type that is unknown or does not suit its
 * type is ignored; it is kept, with every other attribute that we do not know, to be written back. */
#include <jansson.h>
#include <stdlib.h>

#include "column/vector.h"
#include "format/avro/type.h"
#include "util/text.h"
#include "util/vec.h"

#define TEXT_BYTES_PER_WEIGHT 128 /* About what a column's type takes in memory. */

static const struct {
    const char *name;
    col_kind kind;
} TYPES[] = {{"null", COL_NULL},     {"boolean", COL_BOOL},  {"int", COL_INT32},    {"long", COL_INT64},
             {"float", COL_FLOAT},   {"double", COL_DOUBLE}, {"bytes", COL_BINARY}, {"string", COL_STRING},
             {"fixed", COL_FIXED},   {"enum", COL_STRING},   {"array", COL_LIST},   {"map", COL_MAP},
             {"record", COL_STRUCT}, {"union", COL_NULL}};

static const col_field MOMENTS[] = {
    {"date", COL_DATE, .unit = COL_MILLIS},
    {"time-millis", COL_TIME, .unit = COL_MILLIS},
    {"time-micros", COL_TIME, .unit = COL_MICROS},
    {"timestamp-millis", COL_TIMESTAMP, .utc = true, .unit = COL_MILLIS},
    {"timestamp-micros", COL_TIMESTAMP, .utc = true, .unit = COL_MICROS},
    {"timestamp-nanos", COL_TIMESTAMP, .utc = true, .unit = COL_NANOS},
    {"local-timestamp-millis", COL_TIMESTAMP, .unit = COL_MILLIS},
    {"local-timestamp-micros", COL_TIMESTAMP, .unit = COL_MICROS},
    {"local-timestamp-nanos", COL_TIMESTAMP, .unit = COL_NANOS},
};

const char *avro_type_name(avro_type type) { return TYPES[type].name; }

const char *avro_logical_name(const col_field *field) {
    for (size_t i = 0; i < COUNT_OF(MOMENTS); i++)
        if (col_same_type(&MOMENTS[i], field)) return MOMENTS[i].name;
    return NULL;
}

typedef struct {
    arena *arena;
    VEC(avro_schema *) named; /* The types that have been defined. */
    json_t *places;           /* Where each full name is among those. */
    uint64_t
        name_bytes_left; /* A budget for full names. A long namespace is stored once, but becomes part of many names. */
} parser;

static parka_status parse(parser *self, const json_t *json, span space, unsigned depth, const avro_schema **out,
                          parka_error *err);

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static avro_schema *find_named(const parser *self, const char *name) {
    const json_t *place = json_object_get(self->places, name);
    return place && self->named.at ? self->named.at[json_integer_value(place)] : NULL;
}

static parka_status qualify(parser *self, const char *name, span space, const char **out, parka_error *err) {
    if (!limit_spend(&self->name_bytes_left, space.size)) return limit_refuse_ratio(err, "the Avro schema");
    *out = strchr(name, '.') || !space.size
               ? arena_strdup(self->arena, name)
               : arena_printf(self->arena, "%.*s.%s", (int)space.size, (const char *)space.at, name);
    return *out ? PARKA_OK : err_memory(err);
}

static size_t weight_of_text(const char *text) { return text ? strlen(text) / TEXT_BYTES_PER_WEIGHT : 0; }

static size_t own_weight(const avro_schema *type) {
    return 1 + weight_of_text(type->column.avro_name) + 2 * weight_of_text(type->column.avro_type_attributes);
}

static parka_status refer(parser *self, const char *name, span space, const avro_schema **out, parka_error *err) {
    const char *full;
    TRY(qualify(self, name, space, &full, err));
    avro_schema *type = find_named(self, full);
    if (!type) type = find_named(self, name);
    if (!type) return err_set(err, PARKA_CORRUPT, "the type '%s' is not defined", name);
    if (!type->weight) type->recursive = true;
    *out = type;
    return PARKA_OK;
}

/* Defines a named type, and moves `space` to the namespace that it gives to the types inside it. */
static parka_status define(parser *self, const json_t *json, avro_schema *type, span *space, parka_error *err) {
    const char *name = text_of(json, "name"), *own_space = text_of(json, "namespace");
    if (!name) return err_set(err, PARKA_CORRUPT, "a %s has no name", TYPES[type->type].name);
    const char *full;
    TRY(qualify(self, name, own_space ? span_of_text(own_space) : *space, &full, err));
    if (find_named(self, full)) return err_set(err, PARKA_CORRUPT, "the type '%s' is defined twice", full);
    const char *dot = strrchr(full, '.');
    *space = (span){(const uint8_t *)full, dot ? (size_t)(dot - full) : 0};
    type->column.avro_name = full;
    if (json_object_set_new_nocheck(self->places, full, json_integer((json_int_t)self->named.count)))
        return err_memory(err);
    VEC_PUSH(&self->named, type);
    return VEC_STATUS(&self->named, err);
}

static parka_status keep_json(parser *self, const json_t *value, const char **out, parka_error *err) {
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;
    char *text = json_dumps(value, flags | JSON_REAL_PRECISION(15)); /* So that 0.1 stays 0.1. */
    json_t *back = text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
    if (!json_equal(value, back)) {
        free(text);
        text = json_dumps(value, flags);
    }
    *out = text ? arena_strdup(self->arena, text) : NULL;
    json_decref(back);
    free(text);
    return *out ? PARKA_OK : err_memory(err);
}

/* Gives as an object the members of `json` that are not `known`, or leaves `*out` alone if there are none. */
static parka_status keep_attributes(parser *self, const json_t *json, text_list known, const char **out,
                                    parka_error *err) {
    json_t *others = NULL, *value;
    const char *key;
    bool whole = true;
    json_object_foreach((json_t *)json, key, value) {
        if (text_list_has(known, key)) continue;
        if (!others) others = json_object();
        whole &= !json_object_set_nocheck(others, key, value);
    }

    parka_status rc = whole ? PARKA_OK : err_memory(err);
    if (!rc && others) rc = keep_json(self, others, out, err);
    json_decref(others);
    return rc;
}

static parka_status parse_field(parser *self, const json_t *json, span space, unsigned depth, avro_member *out,
                                parka_error *err) {
    const char *name = text_of(json, "name");
    if (!name) return err_set(err, PARKA_CORRUPT, "a field has no name");
    if (!(out->name = arena_strdup(self->arena, name))) return err_memory(err);
    const json_t *value = json_object_get(json, "default");
    if (json_is_null(value)) out->default_json = "null";
    else if (value) TRY(keep_json(self, value, &out->default_json, err));
    static const char *known[] = {"name", "type", "default", AVRO_MARK_KEYS};
    TRY(avro_marks_parse(self->arena, json, &out->marks, err));
    TRY(keep_attributes(self, json, (text_list){COUNT_OF(known), known}, &out->attributes, err));
    parka_status rc = parse(self, json_object_get(json, "type"), space, depth, &out->type, err);
    return rc ? err_wrap(err, rc, "field '%s'", name) : PARKA_OK;
}

/* Values that take no bytes could make a short datum of any size. A record that is still being parsed counts as one
 * that takes a byte, since it cannot hold itself without a union, an array or a map. */
static parka_status count_values(avro_schema *type, parka_error *err) {
    if (type->type == AVRO_ARRAY && !type->members->type->stored_values)
        return err_set(err, PARKA_UNSUPPORTED, "an Avro array of items that can only be empty is not supported");
    if (type->type != AVRO_RECORD) return PARKA_OK;
    size_t values = 1, stored_values = 0;
    for (size_t i = 0; i < type->count; i++) {
        values += type->members[i].type->values;
        stored_values += type->members[i].type->stored_values;
    }
    type->values = values;
    type->stored_values = stored_values;
    if (values <= LIMIT_AVRO_VALUES_PER_BYTE * MAX(stored_values, 1)) return PARKA_OK;
    return limit_refuse(err, "an Avro record", LIMIT_AVRO_VALUES_PER_BYTE, "values for each that takes a byte");
}

static parka_status parse_members(parser *self, const json_t *json, span space, unsigned depth, avro_schema *type,
                                  parka_error *err) {
    bool single = type->type == AVRO_ARRAY || type->type == AVRO_MAP;
    if (!single && !json_is_array(json)) return err_set(err, PARKA_CORRUPT, "a record has no list of fields");
    type->count = single ? 1 : json_array_size(json);
    TRY(ARENA_NEW(self->arena, type->members, type->count, err));
    size_t weight = own_weight(type), leaves = type->type == AVRO_MAP;
    for (size_t i = 0; i < type->count; i++) {
        avro_member *member = &type->members[i];
        const json_t *item = single ? json : json_array_get(json, i);
        TRY(type->type == AVRO_RECORD ? parse_field(self, item, space, depth + 1, member, err)
                                      : parse(self, item, space, depth + 1, &member->type, err));
        if (type->type == AVRO_UNION && member->type->type == AVRO_UNION)
            return err_set(err, PARKA_CORRUPT, "a union holds a union");
        weight += member->type->weight + weight_of_text(member->name) + weight_of_text(member->default_json) +
                  weight_of_text(member->attributes) + weight_of_text(member->marks.original_name) +
                  weight_of_text(member->marks.text_form);
        if (weight > LIMIT_AVRO_TYPES) return limit_refuse(err, "the Avro schema", LIMIT_AVRO_TYPES, "types");
        leaves = type->type == AVRO_UNION ? MAX(leaves, member->type->leaves) : leaves + member->type->leaves;
    }
    type->weight = weight;
    type->leaves = leaves;
    return count_values(type, err);
}

static parka_status parse_symbols(parser *self, const json_t *symbols, avro_schema *type, parka_error *err) {
    col_field *column = &type->column;
    if (!(column->num_symbols = json_array_size(symbols))) return err_set(err, PARKA_CORRUPT, "an enum has no symbols");
    TRY(ARENA_NEW(self->arena, column->symbols, column->num_symbols, err));
    for (size_t i = 0; i < column->num_symbols; i++) {
        const char *symbol = json_string_value(json_array_get(symbols, i));
        if (!symbol) return err_set(err, PARKA_CORRUPT, "an enum's symbol is not a string");
        if (!(column->symbols[i] = arena_strdup(self->arena, symbol))) return err_memory(err);
        type->weight += (i % 4 == 3) + weight_of_text(symbol);
    }
    return PARKA_OK;
}

/* -1 for what is not a count, and 0 for what is absent. */
static int32_t count_of(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);
    return (value && !json_is_integer(value)) || number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

static void apply_logical_type(const json_t *json, avro_schema *type) {
    const char *name = text_of(json, "logicalType");
    const char *own_name = text_of(json, AVRO_OWN_TYPE);
    col_field *column = &type->column;
    column->uuid = !name && type->type == AVRO_STRING && text_equal(own_name, AVRO_OWN_UUID);
    column->duration = !name && type->type == AVRO_LONG && text_equal(own_name, AVRO_OWN_DURATION);
    if (column->duration) column->unit = COL_MICROS;
    if (!name) return;

    if ((type->type == AVRO_BYTES || type->type == AVRO_FIXED) && !strcmp(name, "decimal")) {
        int32_t precision = count_of(json, "precision"), scale = count_of(json, "scale");
        if (precision < 1 || scale < 0 || scale > precision) return;
        column->kind = COL_DECIMAL;
        column->precision = precision;
        column->scale = scale;
    }
    if (type->type == AVRO_FIXED && !strcmp(name, "vector")) {
        int32_t element_bytes = vector_element_bytes(text_or(text_of(json, "elementType"), "FLOAT"));
        if ((int64_t)count_of(json, "dimension") * element_bytes == column->width) column->scale = element_bytes;
    }
    for (size_t i = 0; col_is_integer(column) && i < COUNT_OF(MOMENTS); i++)
        if (!strcmp(name, MOMENTS[i].name) && col_value_width(&MOMENTS[i]) == col_value_width(column))
            *column = MOMENTS[i];
}

/* After the logical type has been applied. */
static parka_status keep_type_attributes(parser *self, const json_t *json, avro_schema *type, parka_error *err) {
    static const char *const parts[AVRO_UNION + 1] = {[AVRO_FIXED] = "size",
                                                      [AVRO_ENUM] = "symbols",
                                                      [AVRO_ARRAY] = "items",
                                                      [AVRO_MAP] = "values",
                                                      [AVRO_RECORD] = "fields"};
    col_field *column = &type->column;
    bool knows_logical_type = column->kind != TYPES[type->type].kind;
    const char *names[7] = {"type"};
    text_list known = {1, names};
    if (parts[type->type]) names[known.count++] = parts[type->type];
    if (column->avro_name) {
        names[known.count++] = "name";
        names[known.count++] = "namespace";
    }
    if (knows_logical_type) names[known.count++] = "logicalType";
    if (column->uuid || column->duration) names[known.count++] = AVRO_OWN_TYPE;
    if (column->kind == COL_DECIMAL) {
        names[known.count++] = "precision";
        names[known.count++] = "scale";
    }

    const char *unknown = knows_logical_type ? NULL : text_of(json, "logicalType");
    if (unknown && !(column->avro_logical_type = arena_strdup(self->arena, unknown))) return err_memory(err);
    return keep_attributes(self, json, known, &column->avro_type_attributes, err);
}

static bool find_type(const json_t *json, const char *name, avro_type *out) {
    avro_type last = json_is_object(json) ? AVRO_RECORD : AVRO_STRING;
    if (last == AVRO_RECORD && !strcmp(name, "error")) name = "record";
    for (*out = AVRO_NULL; *out <= last; ++*out)
        if (!strcmp(name, TYPES[*out].name)) return true;
    return false;
}

static parka_status parse(parser *self, const json_t *json, span space, unsigned depth, const avro_schema **out,
                          parka_error *err) {
    if (depth > AVRO_MAX_DEPTH) return limit_refuse_nesting(err);
    avro_type which = AVRO_UNION;
    if (!json_is_array(json)) {
        const char *name = json_is_object(json) ? text_of(json, "type") : json_string_value(json);
        if (!name) return err_set(err, PARKA_CORRUPT, "a type is missing");
        if (!find_type(json, name, &which)) return refer(self, name, space, out, err);
    }
    avro_schema *type;
    TRY(ARENA_NEW(self->arena, type, 1, err));
    *type = (avro_schema){
        .type = which, .column.kind = TYPES[which].kind, .leaves = 1, .values = 1, .stored_values = which != AVRO_NULL};
    *out = type;
    if (which == AVRO_FIXED || which == AVRO_ENUM || which == AVRO_RECORD) TRY(define(self, json, type, &space, err));
    if (which == AVRO_FIXED && (type->column.width = count_of(json, "size")) < 1)
        return err_set(err, PARKA_CORRUPT, "the fixed '%s' has no size", type->column.avro_name);
    apply_logical_type(json, type);
    if (json_is_object(json)) TRY(keep_type_attributes(self, json, type, err));

    if (which < AVRO_ARRAY) type->weight = own_weight(type);
    switch (which) {
    case AVRO_ENUM: return parse_symbols(self, json_object_get(json, "symbols"), type, err);
    case AVRO_ARRAY: return parse_members(self, json_object_get(json, "items"), space, depth, type, err);
    case AVRO_MAP: return parse_members(self, json_object_get(json, "values"), space, depth, type, err);
    case AVRO_RECORD: return parse_members(self, json_object_get(json, "fields"), space, depth, type, err);
    case AVRO_UNION: return parse_members(self, json, space, depth, type, err);
    default: return PARKA_OK;
    }
}

parka_status avro_schema_parse(arena *a, span json, const avro_schema **out, parka_error *err) {
    json_error_t fault;
    json_t *tree =
        json_loadb(json.size ? (const char *)json.at : "", json.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (!tree) return err_set(err, PARKA_CORRUPT, "the Avro schema is not JSON: %s", fault.text);
    parser self = {a, {.mem = a->mem}, json_object(), limit_expanded_bytes(json.size)};
    parka_status rc = self.places ? parse(&self, tree, (span){0}, 0, out, err) : err_memory(err);
    json_decref(self.places);
    VEC_CLEAR(&self.named);
    json_decref(tree);
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "the Avro schema is invalid") : rc;
}
