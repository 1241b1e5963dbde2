#include "publish/catalog/hive_types.h"

typedef struct {
    const char *hive, *spark;
} type_names;

/* For a type that has no parameters. Neither engine has times of day or nanoseconds, and both read those as numbers. */
static type_names names_of(const col_field *field) {
    static const type_names int32 = {"int", "integer"}, int64 = {"bigint", "long"};
    switch (field->kind) {
    case COL_BOOL: return (type_names){"boolean", "boolean"};
    case COL_INT32: return int32;
    case COL_INT64: return int64;
    case COL_FLOAT: return (type_names){"float", "float"};
    case COL_DOUBLE: return (type_names){"double", "double"};
    case COL_DATE: return (type_names){"date", "date"};
    case COL_TIME: return field->unit == COL_MILLIS ? int32 : int64;
    case COL_TIMESTAMP:
        return field->unit == COL_NANOS ? int64 : (type_names){"timestamp", field->utc ? "timestamp" : "timestamp_ntz"};
    case COL_FIXED:
    case COL_BINARY: return (type_names){"binary", "binary"};
    default: return (type_names){"string", "string"};
    }
}

static void put_lower(buf *out, const char *text) {
    for (; *text; text++) buf_put_byte(out, (uint8_t)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text));
}

static void put_hive_type(buf *out, const col_field *field) {
    if (field->kind == COL_DECIMAL) {
        buf_printf(out, "decimal(%d,%d)", field->precision, field->scale);
        return;
    }
    if (!col_is_nested(field)) {
        buf_put_text(out, names_of(field).hive);
        return;
    }

    const col_field *parent = field->kind == COL_MAP ? field->children : field;
    buf_put_text(out, field->kind == COL_LIST ? "array<" : field->kind == COL_MAP ? "map<" : "struct<");
    for (size_t i = 0; i < parent->num_children; i++) {
        if (i) buf_put_byte(out, ',');
        if (field->kind == COL_STRUCT) {
            put_lower(out, parent->children[i].name);
            buf_put_byte(out, ':');
        }
        put_hive_type(out, &parent->children[i]);
    }
    buf_put_byte(out, '>');
}

const char *hive_name(arena *a, const char *name) {
    buf text = {.mem = a->mem};
    put_lower(&text, name);
    buf_put_byte(&text, 0);
    return arena_adopt(a, &text);
}

const char *hive_type(arena *a, const col_field *field) {
    buf text = {.mem = a->mem};
    put_hive_type(&text, field);
    buf_put_byte(&text, 0);
    return arena_adopt(a, &text);
}

static json_t *spark_type(const col_field *field) {
    switch (field->kind) {
    case COL_DECIMAL: return json_sprintf("decimal(%d,%d)", field->precision, field->scale);
    case COL_LIST:
        return json_pack("{ss so sb}", "type", "array", "elementType", spark_type(col_item(field)), "containsNull",
                         col_item(field)->nullable);
    case COL_MAP:
        return json_pack("{ss so so sb}", "type", "map", "keyType", spark_type(field->children->children), "valueType",
                         spark_type(col_item(field)), "valueContainsNull", col_item(field)->nullable);
    case COL_STRUCT: {
        json_t *fields = json_array();
        for (size_t i = 0; i < field->num_children; i++)
            fields = json_with_item(fields, spark_field(&field->children[i]));
        return json_pack("{ss so}", "type", "struct", "fields", fields);
    }
    default: return json_string(names_of(field).spark);
    }
}

json_t *spark_field(const col_field *field) {
    return json_pack("{ss so sb s{}}", "name", field->name, "type", spark_type(field), "nullable", field->nullable,
                     "metadata");
}
