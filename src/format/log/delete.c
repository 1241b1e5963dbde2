/* The content is `version i32 | size i32 | entries`. From version 3 the entries are one Avro array of
 * {recordKey: [null, string], partitionPath: [null, string], orderingVal: a union of records of one value each}. */
#include "format/log/delete.h"

#include <inttypes.h>

#include "column/decimal.h"
#include "format/avro/type.h"
#include "format/log/ordering.h"
#include "util/vec.h"

#define CONTENT_VERSION 3
#define WRAPPED_SCALE 15 /* The decimal wrapper has as many digits on each side of its point. */

typedef enum {
    WRAP_NULL,
    WRAP_BOOLEAN,
    WRAP_INT,
    WRAP_LONG,
    WRAP_FLOAT,
    WRAP_DOUBLE,
    WRAP_BYTES,
    WRAP_STRING,
    WRAP_DATE,
    WRAP_DECIMAL,
    WRAP_TIME,
    WRAP_TIMESTAMP,
    WRAP_ARRAY, /* Inside an array this number is a second kind of date. */
    WRAP_COUNT,
} wrapper;

static const col_kind KINDS[WRAP_COUNT] = {COL_NULL,   COL_BOOL,      COL_INT32,  COL_INT64, COL_FLOAT,
                                           COL_DOUBLE, COL_BINARY,    COL_STRING, COL_DATE,  COL_DECIMAL,
                                           COL_TIME,   COL_TIMESTAMP, COL_DATE};

typedef VEC(log_value) value_list;

static bool take_value(span *in, size_t branch, value_list *values) {
    log_value value = {.kind = KINDS[branch]};
    int64_t integer = 0;
    float single;
    switch (value.kind) {
    case COL_NULL: break;
    case COL_BOOL:
        if (!cur_read(in, &integer, 1) || integer > 1) return false;
        break;
    case COL_FLOAT:
        if (!cur_read(in, &single, sizeof single)) return false;
        value.real = single;
        break;
    case COL_DOUBLE:
        if (!cur_read(in, &value.real, sizeof value.real)) return false;
        break;
    case COL_BINARY:
    case COL_STRING:
    case COL_DECIMAL:
        if (!avro_take_bytes(in, &value.bytes)) return false;
        break;
    default:
        if (!avro_take_long(in, &integer)) return false;
    }
    value.number = integer;
    if (value.kind == COL_DECIMAL) {
        value.scale = WRAPPED_SCALE;
        if (!decimal_from_bytes(value.bytes, &value.number)) return false;
    }
    VEC_PUSH(values, value);
    return true;
}

static bool take_ordering(span *in, value_list *values) {
    size_t branch, present;
    if (!avro_take_index(in, WRAP_COUNT, &branch)) return false;
    if (branch != WRAP_ARRAY) return take_value(in, branch, values);
    if (!avro_take_index(in, 2, &present)) return false;
    if (!present) return true;
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return true;
        while (count--)
            if (!avro_take_index(in, WRAP_COUNT, &branch) || !take_value(in, branch, values)) return false;
    }
    return false;
}

static bool take_entry(span *in, span *key, value_list *values) {
    size_t present;
    span partition;
    values->count = 0;
    return avro_take_index(in, 2, &present) && present && avro_take_bytes(in, key) &&
           avro_take_index(in, 2, &present) && (!present || avro_take_bytes(in, &partition)) &&
           take_ordering(in, values);
}

static parka_status read_entries(span in, col_array *keys, col_array *ordering, value_list *values, parka_error *err) {
    for (size_t count; avro_take_block(&in, &count) && (count || !in.size);) {
        if (!count) return PARKA_OK;
        for (span key; count && take_entry(&in, &key, values); count--) {
            TRY(VEC_STATUS(values, err));
            TRY(col_append_value(keys, key, err));
            TRY(log_ordering_append(ordering, values->at, values->count, err));
        }
        if (count) break;
    }
    return err_set(err, PARKA_CORRUPT, "the delete block's entries are damaged");
}

static parka_status read_content(span in, col_array *keys, col_array *ordering, parka_error *err) {
    uint32_t version, size;
    if (!cur_be32(&in, &version) || !cur_be32(&in, &size) || size != in.size)
        return err_set(err, PARKA_CORRUPT, "the delete block's size is not that of its entries");
    if (version == 1 || version == 2) return log_kryo_deletes_read(in, version, keys, ordering, err);
    if (version != CONTENT_VERSION)
        return err_set(err, PARKA_UNSUPPORTED, "delete block version %" PRIu32 " is not supported", version);
    value_list values = {.mem = col_mem(keys)};
    parka_status rc = read_entries(in, keys, ordering, &values, err);
    VEC_CLEAR(&values);
    return rc;
}

parka_status log_deletes_read(const log_block *block, col_array *keys, col_array *ordering, parka_error *err) {
    buf scratch = {.mem = col_mem(keys)};
    span content;
    parka_status rc = log_block_content(block, SIZE_MAX, &scratch, &content, err);
    if (!rc) rc = read_content(content, keys, ordering, err);
    buf_clear(&scratch);
    return rc;
}

/* Spark compares the value with the row's own, and throws unless both are of one Java class. */
static wrapper wrapper_for(const col_field *field) {
    if (col_is_integer(field)) return col_value_width(field) == 4 ? WRAP_INT : WRAP_LONG;
    switch (field->kind) {
    case COL_BOOL: return WRAP_BOOLEAN;
    case COL_FLOAT: return WRAP_FLOAT;
    case COL_DOUBLE: return WRAP_DOUBLE;
    case COL_STRING: return field->num_symbols ? WRAP_NULL : WRAP_STRING;
    case COL_DECIMAL:
        return field->scale <= WRAPPED_SCALE && field->precision - field->scale <= WRAPPED_SCALE ? WRAP_DECIMAL
                                                                                                 : WRAP_NULL;
    default: return WRAP_NULL;
    }
}

bool log_deletes_keep_ordering(const col_field *ordering_struct) {
    if (!ordering_struct) return false;
    for (size_t i = 0; i < ordering_struct->num_children; i++)
        if (wrapper_for(&ordering_struct->children[i]) == WRAP_NULL) return false;
    return ordering_struct->num_children;
}

static void put_value(buf *out, const col_array *array, size_t row) {
    wrapper branch = wrapper_for(array->field);
    buf_put_zigzag(out, branch);
    if (branch == WRAP_INT || branch == WRAP_LONG) {
        buf_put_zigzag(out, col_integer_at(array, row));
    } else if (branch == WRAP_STRING) {
        avro_put_bytes(out, col_bytes_at(array, row));
    } else if (branch == WRAP_DECIMAL) {
        col_decimal value = COL_VALUES(array, col_decimal)[row] * decimal_power(WRAPPED_SCALE - array->field->scale);
        buf_put_zigzag(out, (int64_t)decimal_least_bytes(value));
        decimal_put_bytes(out, value, decimal_least_bytes(value));
    } else {
        buf_put_span(out, col_value_at(array, row));
    }
}

static bool has_ordering(const col_array *ordering, size_t row) {
    bool whole = ordering && !col_is_null(ordering, row);
    for (size_t i = 0; whole && i < ordering->num_children; i++) whole = !col_is_null(&ordering->children[i], row);
    return whole;
}

static void put_ordering(buf *out, const col_array *ordering, size_t row) {
    if (!ordering) { /* On a null, Spark throws if an earlier log has the key. */
        buf_put_zigzag(out, WRAP_INT);
        buf_put_zigzag(out, 0);
    } else if (ordering->num_children == 1) {
        put_value(out, ordering->children, row);
    } else {
        buf_put_zigzag(out, WRAP_ARRAY);
        buf_put_zigzag(out, 1);
        buf_put_zigzag(out, (int64_t)ordering->num_children);
        for (size_t i = 0; i < ordering->num_children; i++) put_value(out, &ordering->children[i], row);
        buf_put_zigzag(out, 0);
    }
}

/* Writes a block, if it would have entries, of the keys that have an ordering value or of those that have none. */
static parka_status put_block(const log_block *block, span partition, const col_array *keys, const col_array *ordering,
                              bool ordered, buf *out, parka_error *err) {
    int64_t count = 0;
    for (size_t row = 0; row < keys->length; row++) count += has_ordering(ordering, row) == ordered;
    if (!count) return PARKA_OK;
    log_frame frame = log_block_begin(out, block);
    buf_put_be32(out, CONTENT_VERSION);
    buf_put_be32(out, 0);
    size_t start = out->size;
    buf_put_zigzag(out, count);
    for (size_t row = 0; row < keys->length; row++) {
        if (has_ordering(ordering, row) != ordered) continue;
        buf_put_zigzag(out, 1);
        avro_put_bytes(out, col_bytes_at(keys, row));
        buf_put_zigzag(out, 1);
        avro_put_bytes(out, partition);
        put_ordering(out, ordered ? ordering : NULL, row);
    }
    buf_put_zigzag(out, 0);
    TRY(buf_status(out, err));
    uint32_t size = __builtin_bswap32((uint32_t)(out->size - start));
    memcpy(out->data + start - sizeof size, &size, sizeof size);
    return log_block_end(out, frame, err);
}

parka_status log_deletes_write(const char *instant, span schema_json, const char *partition, const col_array *keys,
                               const col_array *ordering, buf *out, parka_error *err) {
    if (keys->null_count) return err_set(err, PARKA_BAD_INPUT, "a key to delete is null");
    if (ordering && !log_deletes_keep_ordering(ordering->field)) ordering = NULL;
    log_block block = {LOG_DELETE,
                       .header = {[LOG_KEY_INSTANT] = span_of_text(instant), [LOG_KEY_SCHEMA] = schema_json}};
    TRY(put_block(&block, span_of_text(partition), keys, ordering, true, out, err));
    return put_block(&block, span_of_text(partition), keys, ordering, false, out, err);
}
