/* One Avro datum to and from a JSON tree. */
#include <math.h>

#include "column/text/format.h"
#include "format/avro/container.h"
#include "format/avro/type.h"

#define VALUE_BYTES 256 /* What a node of the tree may take. */

typedef struct {
    span *in;
    uint64_t bytes_left; /* What the tree may still grow by. It repeats the schema's names and symbols. */
} reader;

static parka_status read_value(const avro_schema *type, reader *r, unsigned depth, json_t **out, parka_error *err);

static parka_status damaged(const avro_schema *type, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "an Avro %s is damaged", avro_type_name(type->type));
}

static parka_status spend(reader *r, size_t bytes, parka_error *err) {
    return limit_spend(&r->bytes_left, bytes) ? PARKA_OK : limit_refuse_ratio(err, "an Avro record");
}

static json_t *real_to_json(double value) {
    if (isfinite(value)) return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

static bool read_leaf(const avro_schema *type, span *in, json_t **out) {
    int64_t integer;
    size_t index;
    float single;
    double real;
    span bytes;
    switch (type->type) {
    case AVRO_NULL: *out = json_null(); return true;
    case AVRO_BOOLEAN:
        if (!cur_take(in, 1, &bytes) || bytes.at[0] > 1) return false;
        *out = json_boolean(bytes.at[0]);
        return true;
    case AVRO_INT:
    case AVRO_LONG:
        if (!avro_take_long(in, &integer) || (type->type == AVRO_INT && integer != (int32_t)integer)) return false;
        *out = json_integer(integer);
        return true;
    case AVRO_FLOAT:
        if (!cur_read(in, &single, sizeof single)) return false;
        *out = real_to_json(single);
        return true;
    case AVRO_DOUBLE:
        if (!cur_read(in, &real, sizeof real)) return false;
        *out = real_to_json(real);
        return true;
    case AVRO_ENUM:
        if (!avro_take_index(in, type->column.num_symbols, &index)) return false;
        *out = json_string_nocheck(type->column.symbols[index]);
        return true;
    default:
        if (!(type->type == AVRO_FIXED ? cur_take(in, (uint64_t)type->column.width, &bytes)
                                       : avro_take_bytes(in, &bytes)))
            return false;
        if (type->type == AVRO_STRING && !text_is_utf8(bytes)) return false;
        *out = json_stringn_nocheck((const char *)bytes.at, bytes.size);
        return true;
    }
}

static parka_status read_items(const avro_schema *type, reader *r, unsigned depth, json_t *into, parka_error *err) {
    span *in = r->in;
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return PARKA_OK;
        while (count--) {
            span key = {0};
            json_t *item;
            if (type->type == AVRO_MAP && !(avro_take_bytes(in, &key) && text_is_utf8(key))) return damaged(type, err);
            TRY(read_value(type->members->type, r, depth, &item, err));
            if (type->type == AVRO_MAP ? json_object_setn_new_nocheck(into, (const char *)key.at, key.size, item)
                                       : json_array_append_new(into, item))
                return err_memory(err);
        }
    }
    return damaged(type, err);
}

static parka_status read_fields(const avro_schema *type, reader *r, unsigned depth, json_t *into, parka_error *err) {
    for (size_t i = 0; i < type->count; i++) {
        const avro_member *field = &type->members[i];
        json_t *value;
        TRY(spend(r, strlen(field->name), err));
        parka_status rc = read_value(field->type, r, depth, &value, err);
        if (rc) return err_wrap(err, rc, "field '%s'", field->name);
        if (!json_is_null(value) && json_object_set_new_nocheck(into, field->name, value)) return err_memory(err);
    }
    return PARKA_OK;
}

static parka_status read_value(const avro_schema *type, reader *r, unsigned depth, json_t **out, parka_error *err) {
    span *in = r->in;
    *out = NULL;
    if (type->type == AVRO_UNION) {
        size_t branch;
        if (!avro_take_index(in, type->count, &branch)) return damaged(type, err);
        type = type->members[branch].type;
    }
    if (depth > AVRO_MAX_DEPTH) return damaged(type, err);
    if (type->type >= AVRO_ARRAY) *out = type->type == AVRO_ARRAY ? json_array() : json_object();
    else if (!read_leaf(type, in, out)) return damaged(type, err);
    if (!*out) return err_memory(err);
    parka_status rc = spend(r, VALUE_BYTES + json_string_length(*out), err);
    if (!rc && type->type >= AVRO_ARRAY)
        rc = (type->type == AVRO_RECORD ? read_fields : read_items)(type, r, depth + 1, *out, err);
    if (rc) {
        json_decref(*out);
        *out = NULL;
    }
    return rc;
}

parka_status avro_datum_read(const avro_schema *schema, span *in, json_t **out, parka_error *err) {
    return read_value(schema, &(reader){in, limit_expanded_bytes(in->size)}, 0, out, err);
}

static span bytes_of(const json_t *text) {
    return (span){(const uint8_t *)json_string_value(text), json_string_length(text)};
}

static bool json_to_real(const json_t *value, double *out) {
    span text = bytes_of(value);
    *out = json_number_value(value);
    if (span_is(text, "NaN")) *out = NAN;
    if (span_is(text, "Infinity")) *out = INFINITY;
    if (span_is(text, "-Infinity")) *out = -INFINITY;
    return json_is_number(value) || !isfinite(*out);
}

static size_t symbol_of(const avro_schema *type, const json_t *value) {
    size_t i = 0;
    while (i < type->column.num_symbols && !span_is(bytes_of(value), type->column.symbols[i])) i++;
    return i;
}

static bool accepts(const avro_schema *type, const json_t *value) {
    double real;
    switch (type->type) {
    case AVRO_NULL: return !value || json_is_null(value);
    case AVRO_BOOLEAN: return json_is_boolean(value);
    case AVRO_INT: return json_is_integer(value) && json_integer_value(value) == (int32_t)json_integer_value(value);
    case AVRO_LONG: return json_is_integer(value);
    case AVRO_FLOAT:
    case AVRO_DOUBLE: return json_to_real(value, &real);
    case AVRO_BYTES:
    case AVRO_STRING: return json_is_string(value);
    case AVRO_FIXED: return json_string_length(value) == (size_t)type->column.width;
    case AVRO_ENUM: return symbol_of(type, value) < type->column.num_symbols;
    case AVRO_ARRAY: return json_is_array(value);
    default: return json_is_object(value);
    }
}

static parka_status write_fields(const avro_schema *type, const json_t *record, buf *out, parka_error *err) {
    size_t found = 0;
    for (size_t i = 0; i < type->count; i++) {
        const avro_member *field = &type->members[i];
        const json_t *value = json_object_get(record, field->name);
        json_t *fallback = NULL;
        found += value != NULL;
        if (!value && field->default_json && strcmp(field->default_json, "null") != 0 &&
            !(value = fallback = json_loads(field->default_json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)))
            return err_memory(err);
        parka_status rc = avro_datum_write(field->type, value, out, err);
        json_decref(fallback);
        if (rc) return err_wrap(err, rc, "field '%s'", field->name);
    }
    if (found == json_object_size(record)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the record has a field that %s lacks", type->column.avro_name);
}

static parka_status write_items(const avro_schema *type, const json_t *items, buf *out, parka_error *err) {
    size_t count = json_array_size(items) + json_object_size(items);
    if (count) buf_put_zigzag(out, (int64_t)count);
    for (size_t i = 0; i < json_array_size(items); i++)
        TRY(avro_datum_write(type->members->type, json_array_get(items, i), out, err));
    for (void *at = json_object_iter((json_t *)items); at; at = json_object_iter_next((json_t *)items, at)) {
        avro_put_bytes(out, (span){(const uint8_t *)json_object_iter_key(at), json_object_iter_key_len(at)});
        TRY(avro_datum_write(type->members->type, json_object_iter_value(at), out, err));
    }
    buf_put_byte(out, 0);
    return PARKA_OK;
}

parka_status avro_datum_write(const avro_schema *schema, const json_t *value, buf *out, parka_error *err) {
    for (size_t i = 0; schema->type == AVRO_UNION && i < schema->count; i++) {
        if (!accepts(schema->members[i].type, value)) continue;
        buf_put_zigzag(out, (int64_t)i);
        return avro_datum_write(schema->members[i].type, value, out, err);
    }
    if (schema->type == AVRO_UNION || !accepts(schema, value))
        return err_set(err, PARKA_BAD_INPUT, "the value %s its Avro %s", value ? "does not fit" : "is missing for",
                       avro_type_name(schema->type));
    double real;
    json_to_real(value, &real);
    switch (schema->type) {
    case AVRO_BOOLEAN: buf_put_byte(out, json_is_true(value)); break;
    case AVRO_INT:
    case AVRO_LONG: buf_put_zigzag(out, json_integer_value(value)); break;
    case AVRO_FLOAT: buf_put(out, &(float){(float)real}, sizeof(float)); break;
    case AVRO_DOUBLE: buf_put(out, &real, sizeof real); break;
    case AVRO_BYTES:
    case AVRO_STRING: avro_put_bytes(out, bytes_of(value)); break;
    case AVRO_FIXED: buf_put_span(out, bytes_of(value)); break;
    case AVRO_ENUM: buf_put_zigzag(out, (int64_t)symbol_of(schema, value)); break;
    case AVRO_ARRAY:
    case AVRO_MAP: TRY(write_items(schema, value, out, err)); break;
    case AVRO_RECORD: TRY(write_fields(schema, value, out, err)); break;
    default: break;
    }
    return buf_status(out, err);
}

static const avro_schema *field_type(const avro_schema *record, const char *name) {
    for (size_t i = 0; i < record->count; i++) {
        if (!strcmp(record->members[i].name, name)) return record->members[i].type;
    }
    return NULL;
}

static json_t *empty_value(const avro_schema *type) {
    switch (type->type) {
    case AVRO_BOOLEAN: return json_false();
    case AVRO_BYTES:
    case AVRO_STRING: return json_string("");
    case AVRO_ARRAY: return json_array();
    case AVRO_MAP: return json_object();
    default: return json_integer(0);
    }
}

bool avro_datum_conform(const avro_schema *schema, json_t *value) {
    const avro_schema *type = avro_unwrap(schema).value;
    bool whole = true;
    for (size_t i = 0; type->type == AVRO_ARRAY && i < json_array_size(value); i++)
        whole &= avro_datum_conform(type->members->type, json_array_get(value, i));
    if (!json_is_object(value) || (type->type != AVRO_MAP && type->type != AVRO_RECORD)) return whole;

    const char *name;
    json_t *member;
    void *next;
    json_object_foreach_safe(value, next, name, member) {
        const avro_schema *member_type = type->type == AVRO_MAP ? type->members->type : field_type(type, name);
        if (member_type && !json_is_null(member)) whole &= avro_datum_conform(member_type, member);
        else json_object_del(value, name);
    }
    for (size_t i = 0; type->type == AVRO_RECORD && i < type->count; i++) {
        const avro_member *field = &type->members[i];
        bool is_required = !field->default_json && field->type->type != AVRO_UNION;
        if (is_required && !json_object_get(value, field->name))
            whole &= !json_object_set_new(value, field->name, empty_value(field->type));
    }
    return whole;
}
