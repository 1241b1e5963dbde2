#include "column/field.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "column/vector.h"

size_t col_value_width(const col_field *field) {
    switch (field->kind) {
    case COL_BOOL: return 1;
    case COL_INT32:
    case COL_FLOAT:
    case COL_DATE: return 4;
    case COL_INT64:
    case COL_DOUBLE:
    case COL_TIMESTAMP: return 8;
    case COL_TIME: return field->unit == COL_MILLIS ? 4 : 8;
    case COL_DECIMAL: return 16;
    case COL_FIXED: return (size_t)field->width;
    default: return 0;
    }
}

bool col_is_integer(const col_field *field) {
    col_kind kind = field->kind;
    return kind == COL_INT32 || kind == COL_INT64 || kind == COL_DATE || kind == COL_TIME || kind == COL_TIMESTAMP;
}

int32_t col_decimal_bytes(const col_field *field) {
    if (field->width) return field->width;
    unsigned __int128 bound = 1;
    for (int32_t digit = 0; digit < field->precision && digit < 38; digit++) bound *= 10;
    int32_t bytes = 1;
    while (bytes < 16 && bound > (unsigned __int128)1 << (8 * bytes - 1)) bytes++;
    return bytes;
}

size_t col_field_find(const col_field *parent, const char *name) {
    size_t alike = COL_ABSENT;
    size_t num_alike = 0;
    for (size_t i = 0; i < parent->num_children; i++) {
        if (strcasecmp(parent->children[i].name, name) != 0) continue;
        if (!strcmp(parent->children[i].name, name)) return i;
        alike = i;
        num_alike++;
    }
    return num_alike == 1 ? alike : COL_ABSENT;
}

static bool same_children(const col_field *a, const col_field *b, bool by_name) {
    if (a->num_children != b->num_children) return false;
    for (size_t i = 0; i < a->num_children; i++) {
        if (by_name && strcmp(a->children[i].name, b->children[i].name) != 0) return false;
        if (!col_same_type(&a->children[i], &b->children[i])) return false;
    }
    return true;
}

bool col_same_type(const col_field *a, const col_field *b) {
    if (a->kind != b->kind) return false;
    switch (a->kind) {
    case COL_INT64: return !a->duration || !b->duration || a->unit == b->unit; /* Files store plain longs. */
    case COL_DECIMAL: return a->precision == b->precision && a->scale == b->scale;
    case COL_TIME: return a->unit == b->unit;
    case COL_TIMESTAMP: return a->unit == b->unit && a->utc == b->utc;
    case COL_FIXED: /* Files store a vector as plain bytes. */
        return a->width == b->width && (!a->scale || !b->scale || a->scale == b->scale);
    case COL_LIST: return same_children(a, b, false);
    case COL_MAP: return same_children(a->children, b->children, false);
    case COL_STRUCT: return same_children(a, b, true);
    default: return true;
    }
}

static bool copy_text(arena *a, const char **text) {
    if (!*text) return true;
    *text = arena_strdup(a, *text);
    return *text;
}

size_t col_count_leaves(const col_field *fields, size_t count) {
    size_t leaves = 0;
    for (size_t i = 0; i < count; i++)
        leaves += col_is_nested(&fields[i]) ? col_count_leaves(fields[i].children, fields[i].num_children) : 1;
    return leaves;
}

parka_status col_field_copy(arena *a, const col_field *from, col_field *to, parka_error *err) {
    col_field copy = *from;
    const char **texts[] = {&copy.name,
                            &copy.original_name,
                            &copy.text_form,
                            &copy.avro_name,
                            &copy.avro_default,
                            &copy.avro_type_attributes,
                            &copy.avro_field_attributes,
                            &copy.avro_logical_type};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!copy_text(a, texts[i])) return err_memory(err);
    }
    if (from->num_symbols) TRY(ARENA_NEW(a, copy.symbols, from->num_symbols, err));
    for (size_t i = 0; i < from->num_symbols; i++) {
        copy.symbols[i] = from->symbols[i];
        if (!copy_text(a, &copy.symbols[i])) return err_memory(err);
    }
    if (from->num_children) TRY(ARENA_NEW(a, copy.children, from->num_children, err));
    for (size_t i = 0; i < from->num_children; i++) TRY(col_field_copy(a, &from->children[i], &copy.children[i], err));
    *to = copy;
    return PARKA_OK;
}

PRINTF_LIKE(2) static void add_text(char *text, const char *format, ...) {
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text + used, COL_TYPE_TEXT_SIZE - used, format, args);
    va_end(args);
}

static void add_type(char *text, const col_field *field) {
    static const char *const kinds[] = {"null",    "boolean", "int32", "int64",     "float", "double",
                                        "decimal", "date",    "time",  "timestamp", "fixed", "string",
                                        "binary",  "list",    "map",   "struct"};
    static const char *const units[] = {"ms", "us", "ns"};
    if (col_is_vector(field)) {
        add_text(text, "vector(%d, %s)", vector_dimension(field), vector_element_word(field));
        return;
    }
    add_text(text, "%s", field->uuid ? "uuid" : field->duration ? "duration" : kinds[field->kind]);
    if (field->uuid) return;
    if (field->kind == COL_DECIMAL) add_text(text, "(%d,%d)", field->precision, field->scale);
    if (field->kind == COL_FIXED) add_text(text, "(%d)", field->width);
    if (field->kind == COL_TIME) add_text(text, "[%s]", units[field->unit]);
    if (field->kind == COL_TIMESTAMP) add_text(text, "[%s%s]", units[field->unit], field->utc ? ", UTC" : "");
    if (!col_is_nested(field)) return;
    const col_field *parent = field->kind == COL_MAP ? field->children : field;
    add_text(text, "<");
    for (size_t i = 0; i < parent->num_children; i++) {
        if (i) add_text(text, ", ");
        if (field->kind == COL_STRUCT) add_text(text, "%s: ", parent->children[i].name);
        add_type(text, &parent->children[i]);
    }
    add_text(text, ">");
}

const char *col_type_text(const col_field *field, char text[COL_TYPE_TEXT_SIZE]) {
    text[0] = 0;
    add_type(text, field);
    return text;
}
