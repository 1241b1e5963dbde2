#include "publish/delta/schema.h"

#include <strings.h>

/* NULL for a decimal, a nested type, and a type that Delta lacks. Bytes of a fixed length cannot pass for
 * `binary`, since ClickHouse would then drop the zeros at their end. */
static const char *primitive_name(const col_field *field) {
    switch (field->kind) {
    case COL_BOOL: return "boolean";
    case COL_INT32: return "integer";
    case COL_INT64: return "long";
    case COL_FLOAT: return "float";
    case COL_DOUBLE: return "double";
    case COL_DATE: return "date";
    case COL_STRING: return "string";
    case COL_BINARY: return "binary";
    case COL_TIMESTAMP:
        if (field->unit == COL_NANOS) return NULL;
        return field->utc ? "timestamp" : "timestamp_ntz";
    default: return NULL;
    }
}

static parka_status check_names(const col_field *parent, parka_error *err) {
    for (size_t i = 0; i < parent->num_children; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            const char *name = parent->children[i].name, *other = parent->children[earlier].name;
            if (strcasecmp(name, other) != 0) continue;
            return err_set(err, PARKA_UNSUPPORTED, "Delta cannot tell %s from %s, since it ignores case", name, other);
        }
    }
    return PARKA_OK;
}

static parka_status check_type(const col_field *field, parka_error *err) {
    if (field->kind == COL_STRUCT) TRY(check_names(field, err));
    for (size_t i = 0; i < field->num_children; i++) TRY(check_type(&field->children[i], err));
    if (col_is_nested(field) || field->kind == COL_DECIMAL || primitive_name(field)) return PARKA_OK;

    char text[COL_TYPE_TEXT_SIZE];
    return err_set(err, PARKA_UNSUPPORTED, "Delta has no type for %s", col_type_text(field, text));
}

parka_status delta_check_schema(const col_field *user, parka_error *err) {
    TRY(check_names(user, err));
    for (size_t i = 0; i < user->num_children; i++) {
        parka_status rc = check_type(&user->children[i], err);
        if (rc) return err_wrap(err, rc, "column %s", user->children[i].name);
    }
    return PARKA_OK;
}

/* Spark 3.5 fails on an int that it is asked to read as a long, and on a decimal of another scale. */
bool delta_widens(const col_field *stored, const col_field *wanted) {
    bool are_decimals = stored->kind == COL_DECIMAL && wanted->kind == COL_DECIMAL;
    return are_decimals && stored->scale == wanted->scale && stored->precision <= wanted->precision;
}

/* Readers disagree on the text of timestamps, floats, decimals and bytes as partition values. */
bool delta_partitions_by(const col_field *column) {
    col_kind kind = column->kind;
    return kind == COL_STRING || kind == COL_INT32 || kind == COL_INT64 || kind == COL_DATE || kind == COL_BOOL;
}

/* Everything is nullable, since a file from before a column was added has no value for it. */
static json_t *struct_json(const col_field *parent) {
    json_t *fields = json_array();
    for (size_t i = 0; i < parent->num_children; i++) {
        const col_field *member = &parent->children[i];
        fields = json_with_item(fields, json_pack("{s:s, s:o, s:b, s:{}}", "name", member->name, "type",
                                                  delta_type_json(member), "nullable", true, "metadata"));
    }
    return json_pack("{s:s, s:o}", "type", "struct", "fields", fields);
}

json_t *delta_type_json(const col_field *field) {
    switch (field->kind) {
    case COL_STRUCT: return struct_json(field);
    case COL_LIST:
        return json_pack("{s:s, s:o, s:b}", "type", "array", "elementType", delta_type_json(col_item(field)),
                         "containsNull", true);
    case COL_MAP:
        return json_pack("{s:s, s:o, s:o, s:b}", "type", "map", "keyType", delta_type_json(field->children->children),
                         "valueType", delta_type_json(col_item(field)), "valueContainsNull", true);
    case COL_DECIMAL: return json_sprintf("decimal(%d,%d)", (int)field->precision, (int)field->scale);
    default: return json_string(primitive_name(field));
    }
}

bool delta_has_wall_clock(const col_field *field) {
    for (size_t i = 0; i < field->num_children; i++) {
        if (delta_has_wall_clock(&field->children[i])) return true;
    }
    return field->kind == COL_TIMESTAMP && !field->utc;
}
