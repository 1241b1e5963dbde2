#include "ingest/decode/connect_types.h"

#include "column/decimal.h"
#include "table/timeline/avro_models.h"
#include "util/text.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

typedef struct {
    const char *name;
    connect_coding sent;
    col_field type; /* With the unit that is sent. */
    bool is_rounded_up, has_no_placeholder;
} named_type;

static const named_type logical_types[] = {
    {CONNECT "Decimal", SENT_AS_UNSCALED, .type = {.kind = COL_DECIMAL}},
    {CONNECT "Date", SENT_AS_COUNT, .type = {.kind = COL_DATE}},
    {CONNECT "Time", SENT_AS_COUNT, .type = {.kind = COL_TIME, .unit = COL_MILLIS}},
    {CONNECT "Timestamp", SENT_AS_COUNT, .type = {.kind = COL_TIMESTAMP, .unit = COL_MILLIS}},
    {DEBEZIUM "data.Uuid", SENT_AS_IT_IS, .type = {.kind = COL_STRING, .uuid = true}},
    {DEBEZIUM "data.VariableScaleDecimal", SENT_AS_SCALE_AND_UNSCALED, .type = {.kind = COL_STRING},
     .has_no_placeholder = true},
    {DEBEZIUM "time.Date", SENT_AS_COUNT, .type = {.kind = COL_DATE}},
    {DEBEZIUM "time.Time", SENT_AS_COUNT, .type = {.kind = COL_TIME, .unit = COL_MILLIS}},
    {DEBEZIUM "time.MicroTime", SENT_AS_COUNT, .type = {.kind = COL_TIME, .unit = COL_MICROS}},
    {DEBEZIUM "time.NanoTime", SENT_AS_COUNT, .type = {.kind = COL_TIME, .unit = COL_NANOS}},
    {DEBEZIUM "time.Timestamp", SENT_AS_COUNT, .type = {.kind = COL_TIMESTAMP, .unit = COL_MILLIS}},
    {DEBEZIUM "time.MicroTimestamp", SENT_AS_COUNT, .type = {.kind = COL_TIMESTAMP, .unit = COL_MICROS}},
    {DEBEZIUM "time.NanoTimestamp", SENT_AS_COUNT, .type = {.kind = COL_TIMESTAMP, .unit = COL_NANOS}},
    {DEBEZIUM "time.ZonedTimestamp", SENT_AS_ISO_TEXT,
     .type = {.kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true}},
};

static const named_type json_types[] = {
    {"boolean", SENT_AS_IT_IS, .type = {.kind = COL_BOOL}},
    {"int8", SENT_AS_IT_IS, .type = {.kind = COL_INT64}, .is_rounded_up = true},
    {"int16", SENT_AS_IT_IS, .type = {.kind = COL_INT64}, .is_rounded_up = true, .has_no_placeholder = true},
    {"int32", SENT_AS_IT_IS, .type = {.kind = COL_INT64}, .is_rounded_up = true},
    {"int64", SENT_AS_IT_IS, .type = {.kind = COL_INT64}},
    {"float", SENT_AS_IT_IS, .type = {.kind = COL_DOUBLE}, .is_rounded_up = true},
    {"double", SENT_AS_IT_IS, .type = {.kind = COL_DOUBLE}},
    {"string", SENT_AS_IT_IS, .type = {.kind = COL_STRING}},
    {"bytes", SENT_AS_BYTES, .type = {.kind = COL_BINARY}},
    {"array", SENT_AS_IT_IS, .type = {.kind = COL_LIST}},
    {"map", SENT_AS_IT_IS, .type = {.kind = COL_MAP}},
    {"struct", SENT_AS_IT_IS, .type = {.kind = COL_STRUCT}},
};

static const named_type *find_type(const named_type *types, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (text_equal(types[i].name, name)) return &types[i];
    }
    return NULL;
}

/* Running out of memory must not be reported as a bad record. */
static parka_status parse_json(span text, json_t **out, parka_error *err) {
    json_error_t problem;
    if ((*out = json_loadb((const char *)text.at, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem)))
        return PARKA_OK;
    if (!*problem.text || json_error_code(&problem) == json_error_out_of_memory) return err_memory(err);
    return err_set(err, PARKA_BAD_INPUT, "the schema: %s", problem.text);
}

static int32_t parameter(const json_t *parameters, const char *name, int32_t fallback) {
    const char *text = json_text_at(parameters, name);
    return text ? (int32_t)strtol(text, NULL, 10) : fallback;
}

/* PostgreSQL allows a scale that is negative, or greater than the precision. Text holds what no decimal can. */
static void size_decimal(connect_type *type, const json_t *parameters) {
    col_field *column = type->column;
    int32_t precision = parameter(parameters, "connect.decimal.precision", 0);
    type->scale = parameter(parameters, "scale", 0);
    if (type->scale < 0 || type->scale > DECIMAL_MAX_DIGITS) {
        column->kind = COL_STRING;
        return;
    }

    type->is_rounded_up = precision <= 0;
    column->scale = type->scale;
    column->precision = precision <= 0 ? DECIMAL_MAX_DIGITS : MIN(MAX(precision, type->scale), DECIMAL_MAX_DIGITS);
}

bool connect_has_no_placeholder(const col_field *element) {
    col_kind kind = element->kind;
    return kind != COL_STRING && kind != COL_BINARY && kind != COL_DATE && kind != COL_INT32 && kind != COL_INT64;
}

/* Fills in `out`, whose column must exist and have its name. */
static void take_named(const named_type *named, const json_t *parameters, connect_type *out) {
    col_field *column = out->column;
    const char *name = column->name;
    *column = named->type;
    column->name = name;
    column->nullable = true;
    *out = (connect_type){column, named->sent, column->unit, .is_rounded_up = named->is_rounded_up};
    out->has_no_placeholder = named->has_no_placeholder || connect_has_no_placeholder(column);
    if (column->kind == COL_TIME || column->kind == COL_TIMESTAMP) column->unit = COL_MICROS;
    if (named->sent == SENT_AS_UNSCALED) size_decimal(out, parameters);
}

/* Allocates the children of a nested type, each with its column. Those of a list or map also get their names. */
static parka_status add_children(arena *a, connect_type *type, size_t count, parka_error *err) {
    col_field *parent = type->column;
    if (parent->kind == COL_MAP) {
        col_field *parts;
        TRY(ARENA_NEW(a, parts, 3, err));
        parts[0] = (col_field){.name = "entries", .kind = COL_STRUCT, .num_children = 2, .children = parts + 1};
        parts[1] = (col_field){.name = "key", .kind = COL_STRING};
        parent->children = parts;
    } else {
        TRY(ARENA_NEW(a, parent->children, count + 1, err));
    }

    TRY(ARENA_NEW(a, type->children, count + 1, err));
    type->count = parent->num_children = count;
    for (size_t i = 0; i < count; i++) {
        type->children[i].column = parent->kind == COL_MAP ? &parent->children[2] : &parent->children[i];
        type->children[i].column->name = parent->kind == COL_MAP ? "value" : "element";
    }
    return PARKA_OK;
}

/* ---- The JSON converter's schemas ---- */

static parka_status take_json(arena *a, const json_t *schema, unsigned depth, connect_type *out, bool *is_supported,
                              parka_error *err);

/* Leaves out the members that no column can hold. */
static parka_status take_members(arena *a, const json_t *fields, unsigned depth, connect_type *out, parka_error *err) {
    size_t count = 0;
    if (json_array_size(fields) > LIMIT_COLUMNS) return err_set(err, PARKA_BAD_INPUT, "its schema has too many fields");
    TRY(add_children(a, out, json_array_size(fields), err));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = json_text_at(field, "field");
        connect_type *member = &out->children[count];
        bool is_supported;
        if (!name) continue;

        if (!(member->column->name = arena_strdup(a, name))) return err_memory(err);
        TRY(take_json(a, field, depth + 1, member, &is_supported, err));
        count += is_supported;
    }
    out->count = out->column->num_children = count;
    return PARKA_OK;
}

static parka_status take_json(arena *a, const json_t *schema, unsigned depth, connect_type *out, bool *is_supported,
                              parka_error *err) {
    const named_type *named = find_type(logical_types, COUNT_OF(logical_types), json_text_at(schema, "name"));
    if (!named) named = find_type(json_types, COUNT_OF(json_types), json_text_at(schema, "type"));
    *is_supported = named && depth < LIMIT_NESTING / 2;
    if (!*is_supported) return PARKA_OK;

    take_named(named, json_object_get(schema, "parameters"), out);
    col_kind kind = out->column->kind;
    if (kind == COL_STRUCT) {
        const json_t *fields = json_object_get(schema, "fields");
        TRY(take_members(a, fields, depth, out, err));
        *is_supported = out->count && out->count == json_array_size(fields);
    } else if (kind == COL_MAP && !text_equal(json_text_at(json_object_get(schema, "keys"), "type"), "string")) {
        *is_supported = false; /* It is sent as a list of pairs. */
    } else if (col_is_repeated(out->column)) {
        TRY(add_children(a, out, 1, err));
        TRY(take_json(a, json_object_get(schema, kind == COL_MAP ? "values" : "items"), depth + 1, out->children,
                      is_supported, err));
    }
    return PARKA_OK;
}

static const json_t *fields_of(const json_t *schema, const char *member) {
    const json_t *fields = json_object_get(schema, "fields");
    for (size_t i = 0; member && i < json_array_size(fields); i++) {
        const json_t *each = json_array_get(fields, i);
        if (text_equal(json_text_at(each, "field"), member)) return fields_of(each, NULL);
    }
    return member ? NULL : fields;
}

parka_status connect_type_of_json(arena *a, span schema, const char *member, connect_type *out, parka_error *err) {
    json_t *json = NULL;
    *out = (connect_type){0};
    TRY(ARENA_NEW(a, out->column, 1, err));
    *out->column = (col_field){.name = "", .kind = COL_STRUCT};
    if (schema.size) TRY(parse_json(schema, &json, err));

    parka_status rc = take_members(a, fields_of(json, member), 0, out, err);
    json_decref(json);
    return rc;
}

/* ---- Avro schemas ---- */

static bool is_variable_decimal(const col_field *decoded) {
    return decoded->kind == COL_STRUCT && decoded->num_children == 2 && decoded->children[0].kind == COL_INT32 &&
           decoded->children[1].kind == COL_BINARY;
}

/* Whether the logical type can be sent as this Avro type. If not, its name is ignored. */
static bool suits(const named_type *named, const col_field *decoded) {
    switch (named->sent) {
    case SENT_AS_COUNT: return col_is_integer(decoded);
    case SENT_AS_UNSCALED: return decoded->kind == COL_BINARY; /* Otherwise Avro has said it too. */
    case SENT_AS_SCALE_AND_UNSCALED: return is_variable_decimal(decoded);
    default: return decoded->kind == COL_STRING;
    }
}

static parka_status take_avro_type(const col_field *decoded, connect_type *out, parka_error *err) {
    json_t *attributes = NULL;
    if (decoded->avro_type_attributes) TRY(parse_json(span_of_text(decoded->avro_type_attributes), &attributes, err));
    const char *name = text_or(json_text_at(attributes, "connect.name"), decoded->avro_name);
    const named_type *named = find_type(logical_types, COUNT_OF(logical_types), name);

    if (named && suits(named, decoded)) {
        take_named(named, json_object_get(attributes, "connect.parameters"), out);
    } else {
        /* Copy only the type itself. What binds just this topic's producers, such as an enum's symbols, is no part of
         * the column. */
        bool is_moment = decoded->kind == COL_TIME || decoded->kind == COL_TIMESTAMP;
        named_type plain = {.sent = is_moment && decoded->unit != COL_MICROS ? SENT_AS_COUNT : SENT_AS_IT_IS,
                            .type = {.kind = decoded->kind,
                                     .utc = decoded->utc,
                                     .unit = decoded->unit,
                                     .precision = decoded->precision,
                                     .scale = decoded->scale,
                                     .uuid = decoded->uuid}};
        bool may_be_uuid = decoded->kind == COL_STRING || (decoded->kind == COL_FIXED && decoded->width == 16);
        plain.type.uuid |= may_be_uuid && text_equal(decoded->avro_logical_type, "uuid");
        if (decoded->kind == COL_FIXED) plain.type.width = decoded->width;
        plain.has_no_placeholder = text_equal(json_text_at(attributes, "connect.type"), "int16");
        take_named(&plain, NULL, out);
    }
    json_decref(attributes);
    return PARKA_OK;
}

static parka_status take_avro(arena *a, const col_field *decoded, connect_type *out, parka_error *err) {
    TRY(take_avro_type(decoded, out, err));
    if (!col_is_nested(out->column)) return PARKA_OK;

    TRY(add_children(a, out, decoded->num_children, err));
    for (size_t i = 0; i < out->count; i++) {
        const col_field *child = decoded->kind == COL_MAP ? &decoded->children->children[1] : &decoded->children[i];
        out->children[i].column->name = child->name;
        TRY(take_avro(a, child, &out->children[i], err));
    }
    return PARKA_OK;
}

parka_status connect_type_of_avro(arena *a, const col_field *decoded, connect_type *out, parka_error *err) {
    *out = (connect_type){0};
    TRY(ARENA_NEW(a, out->column, 1, err));
    out->column->name = "";
    return take_avro(
        a, &(col_field){.kind = COL_STRUCT, .num_children = decoded->num_children, .children = decoded->children}, out,
        err);
}

/* ---- Columns that exist ---- */

void connect_type_fit(connect_type *type, const col_field *existing) {
    col_field *column = type->column;
    bool holds_numbers = existing->kind == COL_INT32 || existing->kind == COL_INT64;
    if (type->sent == SENT_AS_COUNT && holds_numbers) {
        type->sent = SENT_AS_NUMBER;
        *column = (col_field){.name = column->name, .kind = existing->kind, .nullable = true};
    }
    if (type->sent == SENT_AS_BYTES && existing->kind == COL_STRING) type->sent = SENT_AS_IT_IS;

    if (type->is_rounded_up) {
        if (column->kind == COL_INT64 && existing->kind == COL_INT32) column->kind = COL_INT32;
        if (column->kind == COL_DOUBLE && existing->kind == COL_FLOAT) column->kind = COL_FLOAT;
        if (column->kind == COL_DECIMAL && existing->kind == COL_DECIMAL && existing->scale == column->scale)
            column->precision = existing->precision;
    }

    if (column->kind != existing->kind) return;
    for (size_t i = 0; i < type->count; i++) {
        size_t at = column->kind == COL_STRUCT ? col_field_find(existing, type->children[i].column->name) : 0;
        if (at == COL_ABSENT) continue;
        connect_type_fit(&type->children[i],
                         column->kind == COL_MAP ? &existing->children->children[1] : &existing->children[at]);
    }
}
