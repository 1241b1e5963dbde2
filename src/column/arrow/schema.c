/* Arrow's format strings to column types. */
#include <stdlib.h>

#include "column/arrow/layout.h"
#include "column/decimal.h"
#include "column/text/uuid.h"
#include "column/vector.h"

#define MILLIS_PER_DAY 86400000
#define UINT64_DIGITS 20

/* A format that ends in a colon is followed by parameters. */
static const struct format {
    const char *text;
    arrow_shape shape;
    uint8_t width;
    col_kind kind;
    col_unit unit;
    int32_t multiplier, divisor;
} FORMATS[] = {
    {"n", ARROW_NULL, 0, .kind = COL_NULL},
    {"b", ARROW_BITS, 1, .kind = COL_BOOL},
    {"c", ARROW_SIGNED, 1, .kind = COL_INT32},
    {"C", ARROW_UNSIGNED, 1, .kind = COL_INT32},
    {"s", ARROW_SIGNED, 2, .kind = COL_INT32},
    {"S", ARROW_UNSIGNED, 2, .kind = COL_INT32},
    {"i", ARROW_SAME, 4, .kind = COL_INT32},
    {"I", ARROW_UNSIGNED, 4, .kind = COL_INT64},
    {"l", ARROW_SAME, 8, .kind = COL_INT64},
    {"L", ARROW_UNSIGNED, 8, .kind = COL_DECIMAL},
    {"e", ARROW_HALF, 2, .kind = COL_FLOAT},
    {"f", ARROW_SAME, 4, .kind = COL_FLOAT},
    {"g", ARROW_SAME, 8, .kind = COL_DOUBLE},
    {"d:", ARROW_DECIMAL, 16, .kind = COL_DECIMAL},
    {"_pli128", ARROW_DECIMAL, 16, .kind = COL_DECIMAL}, /* Polars' own 128-bit integers. */
    {"_plu128", ARROW_DECIMAL, 16, .kind = COL_DECIMAL},
    {"w:", ARROW_SAME, 0, .kind = COL_FIXED},
    {"z", ARROW_BYTES, 4, .kind = COL_BINARY},
    {"Z", ARROW_BYTES, 8, .kind = COL_BINARY},
    {"vz", ARROW_BYTE_VIEW, 16, .kind = COL_BINARY},
    {"u", ARROW_BYTES, 4, .kind = COL_STRING},
    {"U", ARROW_BYTES, 8, .kind = COL_STRING},
    {"vu", ARROW_BYTE_VIEW, 16, .kind = COL_STRING},
    {"tdD", ARROW_SAME, 4, .kind = COL_DATE},
    {"tdm", ARROW_SIGNED, 8, COL_DATE, .divisor = MILLIS_PER_DAY},
    {"tts", ARROW_SIGNED, 4, COL_TIME, .unit = COL_MILLIS, .multiplier = 1000},
    {"ttm", ARROW_SAME, 4, COL_TIME, .unit = COL_MILLIS},
    {"ttu", ARROW_SAME, 8, COL_TIME, .unit = COL_MICROS},
    {"ttn", ARROW_SAME, 8, COL_TIME, .unit = COL_NANOS},
    {"tss:", ARROW_SIGNED, 8, COL_TIMESTAMP, .unit = COL_MILLIS, .multiplier = 1000},
    {"tsm:", ARROW_SAME, 8, COL_TIMESTAMP, .unit = COL_MILLIS},
    {"tsu:", ARROW_SAME, 8, COL_TIMESTAMP, .unit = COL_MICROS},
    {"tsn:", ARROW_SAME, 8, COL_TIMESTAMP, .unit = COL_NANOS},
    {"tDs", ARROW_SIGNED, 8, COL_INT64, .unit = COL_MICROS, .multiplier = 1000000},
    {"tDm", ARROW_SIGNED, 8, COL_INT64, .unit = COL_MICROS, .multiplier = 1000},
    {"tDu", ARROW_SAME, 8, COL_INT64, .unit = COL_MICROS},
    {"tDn", ARROW_SAME, 8, COL_INT64, .unit = COL_NANOS},
    {"tin", ARROW_INTERVAL, 16, COL_INT64, .unit = COL_MICROS},
    {"+l", ARROW_LIST, 4, .kind = COL_LIST},
    {"+L", ARROW_LIST, 8, .kind = COL_LIST},
    {"+vl", ARROW_LIST_VIEW, 4, .kind = COL_LIST},
    {"+vL", ARROW_LIST_VIEW, 8, .kind = COL_LIST},
    {"+w:", ARROW_FIXED_LIST, 0, .kind = COL_LIST},
    {"+m", ARROW_LIST, 4, .kind = COL_MAP},
    {"+s", ARROW_STRUCT, 0, .kind = COL_STRUCT},
};

static const struct format *find_format(const char *text) {
    const char *colon = strchr(text, ':');
    span head = {(const uint8_t *)text, colon ? (size_t)(colon - text) + 1 : strlen(text)};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (span_is(head, FORMATS[i].text)) return &FORMATS[i];
    return NULL;
}

static parka_status refuse_format(const arrow_layout *layout, const char *format, parka_error *err) {
    static const struct {
        const char *prefix, *meaning, *advice;
    } NAMES[] = {{"ti", "an interval", "cast it to a duration, or to a number of months"},
                 {"+u", "a union", "make it a struct, or a column for each of its types"},
                 {"w:", "a binary of no bytes", "leave it out"},
                 {"d:", "a decimal whose scale is negative or leaves no room in 38 digits",
                  "cast it to a decimal of up to 38 digits, or to a string"},
                 {"", "an unknown type", "cast it to another"}};
    size_t i = 0;
    while (strncmp(format, NAMES[i].prefix, strlen(NAMES[i].prefix)) != 0) i++;
    return err_set(err, PARKA_UNSUPPORTED,
                   "column '%s' is %s (Arrow format \"%s\"), which a Hudi table cannot hold; %s", layout->path,
                   NAMES[i].meaning, format, NAMES[i].advice);
}

static parka_status malformed(const arrow_layout *layout, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "the Arrow schema of column '%s' is malformed", layout->path);
}

static parka_status add_column_context(const arrow_layout *layout, parka_status rc, parka_error *err) {
    return err_wrap(err, rc, "column '%.200s'", layout->path);
}

/* Reads a number that is not negative, and the comma after it. */
static bool take_number(const char **text, int32_t *out) {
    char *end;
    long value = strtol(*text, &end, 10);
    if (end == *text || value < 0 || value > INT32_MAX || (*end && *end != ',')) return false;
    *text = end + (*end == ',');
    *out = (int32_t)value;
    return true;
}

static bool parse_decimal(const char *text, col_field *field, arrow_layout *layout) {
    int32_t bits = 128;
    if (!take_number(&text, &field->precision) || !take_number(&text, &field->scale)) return false;
    if (*text && !take_number(&text, &bits)) return false;
    layout->width = (size_t)bits / 8;

    /* SQL arithmetic gives decimal types that are far wider than their values. So the precision is capped, and each
     * value is checked as it is copied. */
    if (field->scale < DECIMAL_MAX_DIGITS) field->precision = MIN(field->precision, DECIMAL_MAX_DIGITS);
    return (bits == 32 || bits == 64 || bits == 128 || bits == 256) && field->precision >= 1 &&
           field->precision <= DECIMAL_MAX_DIGITS && field->scale <= field->precision;
}

static bool parse_format(const char *text, col_field *field, arrow_layout *layout) {
    const struct format *format = find_format(text);
    if (!format) return false;
    text += strlen(format->text);
    field->kind = format->kind;
    field->unit = format->unit;
    field->utc = format->kind == COL_TIMESTAMP && *text;
    layout->shape = format->shape;
    layout->width = format->width;
    layout->multiplier = format->multiplier;
    layout->divisor = format->divisor;
    layout->unsigned_index = !strcmp(format->text, "_plu128");
    field->duration = format->kind == COL_INT64 && *format->text == 't';
    if (!strcmp(format->text, "d:")) return parse_decimal(text, field, layout);
    if (format->kind == COL_DECIMAL) field->precision = format->width == 8 ? UINT64_DIGITS : DECIMAL_MAX_DIGITS;
    if (format->kind != COL_FIXED && format->shape != ARROW_FIXED_LIST) return true;
    int32_t width;
    if (!take_number(&text, &width)) return false;
    layout->width = (size_t)width;
    if (format->kind == COL_FIXED) field->width = width;
    return width > 0 || format->kind != COL_FIXED;
}

static span take_metadata_text(const char **at) {
    span text = {(const uint8_t *)*at + sizeof(int32_t), (size_t)arrow_integer(*at, sizeof(int32_t), true, 0)};
    *at = (const char *)text.at + text.size;
    return text;
}

/* Metadata is a count, and then each key and value after its size. */
static span extension_name(const struct ArrowSchema *schema) {
    if (!schema->metadata) return (span){0};
    const char *at = schema->metadata + sizeof(int32_t);
    for (int64_t left = arrow_integer(schema->metadata, sizeof(int32_t), false, 0); left > 0; left--) {
        span key = take_metadata_text(&at), value = take_metadata_text(&at);
        if (span_is(key, "ARROW:extension:name")) return value;
    }
    return (span){0};
}

/* Any other extension type is recognizable in its storage. */
static parka_status apply_extension(const struct ArrowSchema *schema, col_field *field, const arrow_layout *layout,
                                    parka_error *err) {
    span name = extension_name(schema);
    if (!name.size) return PARKA_OK;

    field->uuid = span_is(name, "arrow.uuid") && uuid_fits(field);
    if (!span_is(name, "pandas.period")) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "column '%s' holds pandas periods as bare numbers; give the pandas frame itself, or convert the "
                   "column with astype(str)",
                   layout->path);
}

static parka_status parse_type(arena *a, const struct ArrowSchema *schema, unsigned depth, col_field *field,
                               arrow_layout *layout, parka_error *err);

/* A dictionary or run ends: `field` takes the type of the values. */
static parka_status parse_encoded(arena *a, const struct ArrowSchema *indices, const struct ArrowSchema *values,
                                  unsigned depth, col_field *field, arrow_layout *layout, parka_error *err) {
    if (!indices || !indices->format || strlen(indices->format) != 1 || !strchr("cCsSiIlL", indices->format[0]))
        return malformed(layout, err);
    const struct format *format = find_format(indices->format);
    if (!format) return malformed(layout, err);
    layout->width = format->width;
    layout->unsigned_index = format->shape == ARROW_UNSIGNED;
    TRY(ARENA_NEW(a, layout->children, 1, err));
    layout->children->path = layout->path;
    return parse_type(a, values, depth + 1, field, layout->children, err);
}

static const char *child_name(const col_field *parent, bool is_entry, const struct ArrowSchema *child, size_t index) {
    if (parent->kind == COL_LIST) return "element";
    if (parent->kind == COL_MAP) return "entries";
    if (is_entry) return index ? "value" : "key";
    return child->name ? child->name : "";
}

static parka_status parse_children(arena *a, const struct ArrowSchema *schema, unsigned depth, bool is_entry,
                                   col_field *field, arrow_layout *layout, parka_error *err) {
    size_t count = field->num_children = (size_t)schema->n_children;
    if ((col_is_repeated(field) && count != 1) || (is_entry && count != 2)) return malformed(layout, err);
    if (count > LIMIT_COLUMNS) return limit_refuse_columns(err);
    TRY(ARENA_NEW(a, field->children, count, err));
    TRY(ARENA_NEW(a, layout->children, count, err));
    for (size_t i = 0; i < count; i++) {
        const struct ArrowSchema *from = schema->children[i];
        col_field *child = &field->children[i];
        arrow_layout *inner = &layout->children[i];
        if (!from || !from->format) return malformed(layout, err);
        child->name = arena_strdup(a, child_name(field, is_entry, from, i));
        if (!child->name) return err_memory(err);
        inner->path = field->kind == COL_MAP
                          ? layout->path
                          : arena_printf(a, "%s%s%s", layout->path, *layout->path ? "." : "", child->name);
        if (!inner->path) return err_memory(err);
        if (field->kind == COL_MAP) {
            if (strcmp(from->format, "+s") != 0 || !from->children) return malformed(layout, err);
            child->kind = COL_STRUCT;
            *inner = (arrow_layout){.shape = ARROW_STRUCT, .path = inner->path, .field = child};
            TRY(parse_children(a, from, depth + 1, true, child, inner, err));
            continue;
        }
        TRY(parse_type(a, from, depth + 1, child, inner, err));
        bool is_key = is_entry && i == 0;
        child->nullable = child->kind == COL_NULL || (!is_key && (from->flags & ARROW_FLAG_NULLABLE));
    }
    return PARKA_OK;
}

/* The bytes that a vector would store such an element in, or 0. */
static int32_t vector_element_of(const struct ArrowSchema *element) {
    if (element->dictionary) return 0;
    if (!strcmp(element->format, "f")) return sizeof(float);
    return strcmp(element->format, "g") ? !strcmp(element->format, "c") : (int32_t)sizeof(double);
}

static parka_status parse_type(arena *a, const struct ArrowSchema *schema, unsigned depth, col_field *field,
                               arrow_layout *layout, parka_error *err) {
    layout->field = field;
    if (depth > LIMIT_NESTING) return add_column_context(layout, limit_refuse_nesting(err), err);
    if (!schema || !schema->format || schema->n_children < 0 || (schema->n_children && !schema->children))
        return malformed(layout, err);
    if (schema->dictionary) {
        layout->shape = ARROW_DICTIONARY;
        return parse_encoded(a, schema, schema->dictionary, depth, field, layout, err);
    }
    if (!strcmp(schema->format, "+r")) {
        layout->shape = ARROW_RUNS;
        if (schema->n_children != 2) return malformed(layout, err);
        return parse_encoded(a, schema->children[0], schema->children[1], depth, field, layout, err);
    }
    if (!parse_format(schema->format, field, layout)) return refuse_format(layout, schema->format, err);
    TRY(apply_extension(schema, field, layout, err));
    if (field->width > LIMIT_FIXED_BYTES) return add_column_context(layout, limit_refuse_fixed(err), err);
    if (col_is_nested(field)) TRY(parse_children(a, schema, depth, false, field, layout, err));
    if (layout->shape == ARROW_FIXED_LIST)
        vector_mark_list(field, layout->width, vector_element_of(schema->children[0]));
    return PARKA_OK;
}

parka_status arrow_layout_parse(arena *a, const struct ArrowSchema *schema, col_field *field, arrow_layout *layout,
                                parka_error *err) {
    *field = (col_field){.name = ""};
    *layout = (arrow_layout){.path = ""};
    if (!schema || !schema->release) return err_set(err, PARKA_BAD_INPUT, "the Arrow schema was already released");
    if (!schema->format || strcmp(schema->format, "+s") != 0 || schema->dictionary)
        return err_set(err, PARKA_BAD_INPUT, "the Arrow data is a single column, not a struct of named columns");
    TRY(parse_type(a, schema, 0, field, layout, err));
    return col_count_leaves(field, 1) > LIMIT_COLUMNS ? limit_refuse_columns(err) : PARKA_OK;
}

parka_status col_schema_import(arena *a, const struct ArrowSchema *schema, col_field *out, parka_error *err) {
    arrow_layout layout;
    return arrow_layout_parse(a, schema, out, &layout, err);
}
