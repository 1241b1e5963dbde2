#include "publish/iceberg/schema.h"

#include "format/avro/type.h"
#include "publish/columns.h"
#include "util/encoding/json.h"

#define MICROS_PER_MILLI 1000

static bool has_type_in_iceberg(const col_field *field) {
    bool is_clock = field->kind == COL_TIME || field->kind == COL_TIMESTAMP;
    return field->kind != COL_NULL && !(is_clock && field->unit == COL_NANOS);
}

static parka_status check_field(const char *column, const col_field *field, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    for (size_t i = 0; i < field->num_children; i++) TRY(check_field(column, &field->children[i], err));
    if (has_type_in_iceberg(field)) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "column '%s' has the type %s, which an Iceberg view cannot hold", column,
                   col_type_text(field, type));
}

parka_status iceberg_check_schema(const col_field *user, parka_error *err) {
    for (size_t i = 0; i < user->num_children; i++) TRY(check_field(user->children[i].name, &user->children[i], err));
    return PARKA_OK;
}

/* A decimal may gain digits too, but Polars does not follow that. */
bool iceberg_widens(const col_field *stored, const col_field *wanted) {
    return stored->kind == COL_INT32 && wanted->kind == COL_INT64;
}

static const char *avro_partition_type(const col_field *column) {
    static const char *const names[COL_STRUCT + 1] = {
        [COL_BOOL] = "boolean", [COL_INT32] = "int", [COL_INT64] = "long", [COL_DATE] = "int", [COL_STRING] = "string"};
    return names[column->kind];
}

bool iceberg_partitions_by(const col_field *column) { return avro_partition_type(column); }

static json_t *type_of(const col_field *field) {
    static const char *const names[] = {[COL_BOOL] = "boolean", [COL_INT32] = "int",     [COL_INT64] = "long",
                                        [COL_FLOAT] = "float",  [COL_DOUBLE] = "double", [COL_DATE] = "date",
                                        [COL_TIME] = "time",    [COL_STRING] = "string", [COL_BINARY] = "binary"};
    switch (field->kind) {
    case COL_DECIMAL: return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
    case COL_FIXED: return json_sprintf("fixed[%d]", field->width);
    case COL_TIMESTAMP: return json_string(field->utc ? "timestamptz" : "timestamp");
    case COL_STRUCT: return json_pack("{ss so}", "type", "struct", "fields", iceberg_fields(field));
    case COL_LIST:
        return json_pack("{ss si so sb}", "type", "list", "element-id", col_item(field)->id, "element",
                         type_of(col_item(field)), "element-required", false);
    case COL_MAP: {
        const col_field *key = field->children->children;
        return json_pack("{ss si so si so sb}", "type", "map", "key-id", key->id, "key", type_of(key), "value-id",
                         col_item(field)->id, "value", type_of(col_item(field)), "value-required", false);
    }
    default: return json_string(names[field->kind]);
    }
}

json_t *iceberg_fields(const col_field *user) {
    json_t *fields = json_array();
    for (const col_field *field = user->children; field < user->children + user->num_children; field++) {
        fields = json_with_item(fields, json_pack("{si ss sb so}", "id", field->id, "name", field->name, "required",
                                                  false, "type", type_of(field)));
    }
    return fields;
}

/* By its place among the table's partition fields, so that it is the same in every spec. */
static int partition_field_id(const pub_version *version, size_t nth) {
    return ICEBERG_FIRST_PARTITION_FIELD_ID +
           (int)pub_partition_field_of(&version->state->config, &version->schema, nth);
}

json_t *iceberg_partition_fields(const pub_version *version) {
    json_t *fields = json_array();
    for (size_t i = 0; i < version->schema.num_partition_columns; i++) {
        const col_field *column = &version->schema.user.children[version->schema.partition_columns[i]];
        fields = json_with_item(fields, json_pack("{si si ss ss}", "source-id", column->id, "field-id",
                                                  partition_field_id(version, i), "name", column->name, "transform",
                                                  "identity"));
    }
    return fields;
}

json_t *iceberg_partition_avro_fields(const pub_version *version) {
    json_t *fields = json_array();
    for (size_t i = 0; i < version->schema.num_partition_columns; i++) {
        const col_field *column = &version->schema.user.children[version->schema.partition_columns[i]];
        json_t *type = column->kind == COL_DATE ? json_pack("{ss ss}", "type", "int", "logicalType", "date")
                                                : json_string(avro_partition_type(column));
        fields = json_with_item(fields, json_pack("{ss s[so] sn si}", "name", column->name, "type", "null", type,
                                                  "default", "field-id", partition_field_id(version, i)));
    }
    return fields;
}

/* ---- Evolution ---- */

static bool is_promotion(const char *before, const char *after) {
    static const char decimal[] = "decimal(";
    if (text_starts(before, decimal) && text_starts(after, decimal)) {
        char *scale_before, *scale_after;
        long digits_before = strtol(before + strlen(decimal), &scale_before, 10);
        return digits_before <= strtol(after + strlen(decimal), &scale_after, 10) && !strcmp(scale_before, scale_after);
    }
    return (!strcmp(before, "int") && !strcmp(after, "long")) || (!strcmp(before, "float") && !strcmp(after, "double"));
}

/* Compares the member `name` of both, which is a type, or absent from both. */
static bool type_may_evolve(const json_t *parent_before, const json_t *parent_after, const char *name) {
    const json_t *before = json_object_get(parent_before, name), *after = json_object_get(parent_after, name);
    if (before == after || json_equal(before, after)) return true;
    if (json_is_string(before) && json_is_string(after))
        return is_promotion(json_string_value(before), json_string_value(after));

    return json_equal(json_object_get(before, "type"), json_object_get(after, "type")) &&
           iceberg_may_evolve(json_object_get(before, "fields"), json_object_get(after, "fields")) &&
           type_may_evolve(before, after, "element") && type_may_evolve(before, after, "key") &&
           type_may_evolve(before, after, "value");
}

bool iceberg_may_evolve(const json_t *before, const json_t *after) {
    size_t count = json_array_size(after), next = 0; /* Most fields keep their order, so each search goes on. */
    for (size_t i = 0; i < json_array_size(before); i++) {
        const json_t *field = json_array_get(before, i);
        for (size_t tried = 0; tried < count; tried++) {
            const json_t *other = json_array_get(after, next++ % count);
            if (!json_equal(json_object_get(field, "id"), json_object_get(other, "id"))) continue;
            if (!type_may_evolve(field, other, "type")) return false;
            break;
        }
    }
    return true;
}

/* ---- The name mapping: [{"field-id", "names", "fields"}] ---- */

/* Takes the name from any other field, and gives the entry of the field `id`, or NULL. */
static json_t *claim_name(json_t *mapping, int32_t id, const char *name, bool *reuses_name) {
    json_t *own = NULL;
    for (size_t i = 0; i < json_array_size(mapping); i++) {
        json_t *entry = json_array_get(mapping, i), *names = json_object_get(entry, "names");
        bool is_own = json_integer_value(json_object_get(entry, "field-id")) == id;
        if (is_own) own = entry;
        for (size_t j = json_array_size(names); j-- > 0;) {
            if (!text_equal(json_string_value(json_array_get(names, j)), name)) continue;
            json_array_remove(names, j);
            *reuses_name |= !is_own;
        }
    }
    return own;
}

static bool map_field(json_t *mapping, const col_field *field, const char *name, bool *reuses_name) {
    json_t *entry = claim_name(mapping, field->id, name, reuses_name);
    if (!entry) {
        entry = json_pack("{si s[]}", "field-id", field->id, "names");
        if (json_array_append_new(mapping, entry)) return false;
    }
    if (json_array_append_new(json_object_get(entry, "names"), json_string(name))) return false;
    if (!col_is_nested(field)) return true;

    if (!json_object_get(entry, "fields") && json_object_set_new(entry, "fields", json_array())) return false;
    json_t *below = json_object_get(entry, "fields");
    if (field->kind == COL_STRUCT) return iceberg_map_names(below, field, reuses_name);
    if (field->kind == COL_LIST) return map_field(below, col_item(field), "element", reuses_name);
    return map_field(below, field->children->children, "key", reuses_name) &&
           map_field(below, col_item(field), "value", reuses_name);
}

bool iceberg_map_names(json_t *mapping, const col_field *record, bool *reuses_name) {
    for (const col_field *member = record->children; member < record->children + record->num_children; member++) {
        if (!map_field(mapping, member, member->name, reuses_name)) return false;
    }
    return true;
}

/* ---- Values ---- */

/* Big-endian, in the fewest bytes that keep the sign. */
static void put_decimal(buf *out, pub_value value) {
    uint8_t bytes[sizeof(col_decimal)];
    size_t first = 0;
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = value.at[sizeof bytes - 1 - i];
    while (first + 1 < sizeof bytes && bytes[first] == (bytes[first + 1] & 0x80 ? 0xFF : 0)) first++;
    avro_put_bytes(out, (span){bytes + first, sizeof bytes - first});
}

static void put_millis_as_micros(buf *out, pub_value value) {
    int32_t narrow;
    int64_t millis, micros;
    if (value.size == sizeof narrow) {
        memcpy(&narrow, value.at, sizeof narrow);
        millis = narrow;
    } else {
        memcpy(&millis, value.at, sizeof millis);
    }
    if (__builtin_mul_overflow(millis, MICROS_PER_MILLI, &micros)) micros = millis < 0 ? INT64_MIN : INT64_MAX;
    avro_put_bytes(out, (span){(const uint8_t *)&micros, sizeof micros});
}

void iceberg_put_bound(buf *out, const col_field *column, pub_value value) {
    bool is_clock = column->kind == COL_TIME || column->kind == COL_TIMESTAMP;
    if (column->kind == COL_DECIMAL) put_decimal(out, value);
    else if (is_clock && column->unit == COL_MILLIS) put_millis_as_micros(out, value);
    else avro_put_bytes(out, value);
}
