#include "format/text/types/column_types.h"

#include "column/decimal.h"
#include "column/text/parse.h"

static span trimmed(span text) {
    while (parse_take_byte(&text, ' ')) continue;
    while (text.size && text.at[text.size - 1] == ' ') text.size--;
    return text;
}

static bool parse_decimal_type(span text, col_field *out) {
    span word;
    int precision, scale;
    if (!cur_take(&text, strlen("decimal("), &word) || !parse_is_word(word, "decimal(")) return false;
    if (!parse_take_digits(&text, 1, 2, &precision) || !parse_take_byte(&text, ',')) return false;
    text = trimmed(text);
    if (!parse_take_digits(&text, 1, 2, &scale) || !span_is(text, ")")) return false;
    *out = (col_field){.kind = COL_DECIMAL, .precision = precision, .scale = scale};
    return precision >= 1 && precision <= DECIMAL_MAX_DIGITS && scale <= precision;
}

bool text_parse_plain_type(span text, col_field *out) {
    static const col_field types[] = {
        {.name = "boolean", .kind = COL_BOOL},
        {.name = "int32", .kind = COL_INT32},
        {.name = "int64", .kind = COL_INT64},
        {.name = "float", .kind = COL_FLOAT},
        {.name = "double", .kind = COL_DOUBLE},
        {.name = "date", .kind = COL_DATE},
        {.name = "timestamp", .kind = COL_TIMESTAMP, .unit = COL_MICROS},
        {.name = "timestamptz", .kind = COL_TIMESTAMP, .unit = COL_MICROS, .utc = true},
        {.name = "duration", .kind = COL_INT64, .duration = true, .unit = COL_MICROS},
        {.name = "uuid", .kind = COL_STRING, .uuid = true},
        {.name = "string", .kind = COL_STRING},
        {.name = "binary", .kind = COL_BINARY},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!parse_is_word(text, types[i].name)) continue;
        *out = types[i];
        return true;
    }
    return parse_decimal_type(text, out);
}

/* A comma inside a decimal's parentheses separates nothing. */
static char *take_entry(char **list) {
    char *entry = *list, *end = entry;
    for (bool inside = false; *end && (inside || *end != ','); end++) inside = *end == '(' || (inside && *end != ')');
    *list = *end ? end + 1 : NULL;
    *end = 0;
    return entry;
}

static parka_status add_column(arena *a, const char *entry, col_field *declared, parka_error *err) {
    const char *colon = strrchr(entry, ':');
    span name = trimmed((span){(const uint8_t *)entry, colon ? (size_t)(colon - entry) : 0});
    col_field column;
    if (!colon || !name.size || !text_parse_plain_type(trimmed(span_of_text(colon + 1)), &column)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "column-types takes NAME:TYPE, not '%s'; the types are boolean, int32, int64, float, double, "
                       "decimal(P,S), date, timestamp, timestamptz, duration, uuid, string and binary",
                       entry);
    }
    if (!(column.name = arena_strndup(a, name.at, name.size))) return err_memory(err);
    if (col_field_find(declared, column.name) != COL_ABSENT)
        return err_set(err, PARKA_BAD_INPUT, "column-types names '%s' twice", column.name);
    column.nullable = true;
    declared->children[declared->num_children++] = column;
    return PARKA_OK;
}

parka_status text_parse_column_types(arena *a, char *list, col_field *declared, parka_error *err) {
    size_t most = declared->num_children + 1;
    for (const char *at = list; *at; at++) most += *at == ',';
    col_field *columns;
    TRY(ARENA_NEW(a, columns, most, err));
    for (size_t i = 0; i < declared->num_children; i++) columns[i] = declared->children[i];
    declared->children = columns;
    while (list) TRY(add_column(a, take_entry(&list), declared, err));
    return PARKA_OK;
}
