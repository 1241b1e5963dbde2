#include "ingest/kafka/connect_types.h"

#include "column/decimal.h"
#include "column/parse.h"
#include "table/models.h"
#include "util/base64.h"
#include "util/text.h"

typedef enum { AS_IT_IS, AS_COUNT, AS_UNSCALED, AS_SCALE_AND_UNSCALED } coding;

static const struct {
    const char *name; /* Of a logical type, or of a plain one. */
    coding sent;
    col_field type;
} known_types[] = {
    {"org.apache.kafka.connect.data.Decimal", AS_UNSCALED, {.kind = COL_DECIMAL}},
    {"org.apache.kafka.connect.data.Date", AS_COUNT, {.kind = COL_DATE}},
    {"org.apache.kafka.connect.data.Timestamp", AS_COUNT, {.kind = COL_TIMESTAMP, .unit = COL_MILLIS}},
    {"io.debezium.data.VariableScaleDecimal", AS_SCALE_AND_UNSCALED, {.kind = COL_STRING}},
    {"io.debezium.time.Date", AS_COUNT, {.kind = COL_DATE}},
    {"io.debezium.time.Timestamp", AS_COUNT, {.kind = COL_TIMESTAMP, .unit = COL_MILLIS}},
    {"io.debezium.time.MicroTimestamp", AS_COUNT, {.kind = COL_TIMESTAMP, .unit = COL_MICROS}},
    {"io.debezium.time.ZonedTimestamp", AS_IT_IS, {.kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true}},
    {"boolean", AS_IT_IS, {.kind = COL_BOOL}},
    /* The widest of each kind, so that the source's column can grow. */
    {"int8", AS_IT_IS, {.kind = COL_INT64}},
    {"int16", AS_IT_IS, {.kind = COL_INT64}},
    {"int32", AS_IT_IS, {.kind = COL_INT64}},
    {"int64", AS_IT_IS, {.kind = COL_INT64}},
    {"float", AS_IT_IS, {.kind = COL_DOUBLE}},
    {"double", AS_IT_IS, {.kind = COL_DOUBLE}},
    {"string", AS_IT_IS, {.kind = COL_STRING}},
};

/* A lack of memory must not pass for a bad record. */
static parka_status parse_json(span text, const char *what, json_t **out, parka_error *err) {
    json_error_t problem;
    if ((*out = json_loadb((const char *)text.at, text.size, JSON_DECODE_ANY, &problem))) return PARKA_OK;
    if (!*problem.text || json_error_code(&problem) == json_error_out_of_memory) return err_memory(err);
    return err_set(err, PARKA_BAD_INPUT, "%s: %s", what, problem.text);
}

static int32_t parameter(const json_t *field, const char *name, int32_t fallback) {
    const char *text = json_text_at(json_object_get(field, "parameters"), name);
    return text ? (int32_t)strtol(text, NULL, 10) : fallback;
}

static parka_status take_field(connect_types *types, const json_t *described, parka_error *err) {
    const char *name = json_text_at(described, "field");
    size_t i = 0;
    while (i < COUNT_OF(known_types) && !text_equal(known_types[i].name, json_text_at(described, "name")) &&
           !text_equal(known_types[i].name, json_text_at(described, "type")))
        i++;
    if (!name || i == COUNT_OF(known_types)) return PARKA_OK;
    types->codings[types->fields.num_children] = (uint8_t)known_types[i].sent;
    col_field *field = &types->fields.children[types->fields.num_children++];
    *field = known_types[i].type;
    field->nullable = true;
    if (!(field->name = arena_strdup(&types->a, name))) return err_memory(err);
    if (field->kind != COL_DECIMAL) return PARKA_OK;
    field->scale = parameter(described, "scale", -1);
    field->precision = MIN(parameter(described, "connect.decimal.precision", DECIMAL_MAX_DIGITS), DECIMAL_MAX_DIGITS);
    if (field->scale >= 0 && field->scale <= field->precision && field->precision > 0) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the schema gives the decimal '%s' a scale or precision that Hudi cannot hold",
                   name);
}

static parka_status take_fields(connect_types *types, const json_t *schema, const char *member, parka_error *err) {
    const json_t *fields = json_object_get(schema, "fields");
    for (size_t i = 0; member && i < json_array_size(fields); i++) {
        const json_t *each = json_array_get(fields, i);
        if (text_equal(json_text_at(each, "field"), member)) return take_fields(types, each, NULL, err);
    }
    size_t count = member ? 0 : json_array_size(fields);
    TRY(ARENA_NEW(&types->a, types->fields.children, count + 1, err));
    TRY(ARENA_NEW(&types->a, types->codings, count + 1, err));
    for (size_t i = 0; i < count; i++) TRY(take_field(types, json_array_get(fields, i), err));
    return PARKA_OK;
}

parka_status connect_types_use(connect_types *types, span schema, const char *member, parka_error *err) {
    types->is_fresh = false;
    if (span_equal(schema, types->text)) return PARKA_OK;
    arena_clear(&types->a);
    *types = (connect_types){.a = types->a, .fields = {.name = "", .kind = COL_STRUCT}, .is_fresh = true};
    if (!schema.size) return PARKA_OK;
    json_t *json;
    TRY(parse_json(schema, "the schema", &json, err));
    parka_status rc = take_fields(types, json, member, err);
    const char *copy = rc ? NULL : arena_strndup(&types->a, schema.at, schema.size);
    json_decref(json);
    if (!copy) types->fields.num_children = 0;
    else types->text = (span){(const uint8_t *)copy, schema.size};
    return rc || copy ? rc : err_memory(err);
}

static parka_status put_spelt(const col_field *field, const void *value, buf *out, parka_error *err) {
    col_array one;
    TRY(col_init(out->mem, field, &one, err));
    parka_status rc = col_append_value(&one, (span){value, col_value_width(field)}, err);
    buf_put_byte(out, '"');
    if (!rc) spell_plain(out, &one, 0);
    buf_put_byte(out, '"');
    col_clear(&one);
    return rc;
}

static bool read_unscaled(const char *base64, buf *bytes, col_decimal *out) {
    return base64 && base64_decode(bytes, span_of_text(base64)) && bytes->size &&
           decimal_from_bytes(buf_span(bytes), out) && decimal_fits(*out, decimal_power(DECIMAL_MAX_DIGITS));
}

static parka_status put_decimal(const col_field *field, span value, buf *out, parka_error *err) {
    json_t *json;
    TRY(parse_json(value, field->name, &json, err));
    buf bytes = {.mem = out->mem};
    const json_t *own_scale = json_object_get(json, "scale");
    json_int_t scale = own_scale ? json_integer_value(own_scale) : field->scale;
    col_decimal unscaled;
    bool ok = read_unscaled(own_scale ? json_text_at(json, "value") : json_string_value(json), &bytes, &unscaled);
    parka_status rc = buf_status(&bytes, err);
    json_decref(json);
    buf_clear(&bytes);
    TRY(rc);
    if (ok && scale >= 0 && scale <= DECIMAL_MAX_DIGITS)
        return put_spelt(
            &(col_field){.name = "", .kind = COL_DECIMAL, .precision = DECIMAL_MAX_DIGITS, .scale = (int32_t)scale},
            &unscaled, out, err);
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT, "column '%s': %s is not a decimal of at most 38 digits", field->name,
                   parse_show(value, shown));
}

parka_status connect_types_put(const connect_types *types, span name, span value, buf *out, parka_error *err) {
    static const col_field whole = {.name = "", .kind = COL_INT64};
    for (size_t i = 0; i < types->fields.num_children; i++) {
        const col_field *field = &types->fields.children[i];
        int64_t count;
        if (types->codings[i] == AS_IT_IS || !span_is(name, field->name)) continue;
        if (types->codings[i] != AS_COUNT && (value.at[0] == '"' || value.at[0] == '{'))
            return put_decimal(field, value, out, err);
        if (types->codings[i] == AS_COUNT && parse_value(&whole, value, &count) &&
            (field->kind != COL_DATE || count == (int32_t)count))
            return put_spelt(field, &count, out, err);
    }
    buf_put_span(out, value);
    return PARKA_OK;
}
