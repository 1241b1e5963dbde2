/* Encodes columns as Avro records. */
#include "column/decimal.h"
#include "format/avro/rows.h"
#include "format/avro/type.h"

static parka_status encode_fields(const avro_schema *record, const col_array *array, size_t row, buf *out,
                                  parka_error *err);
static inline parka_status encode(const avro_schema *schema, const col_array *array, size_t row, buf *out,
                                  parka_error *err);

static parka_status refuse(const col_array *array, const char *what, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "column '%s' has %s", array->field->name, what);
}

static parka_status encode_decimal(const avro_schema *type, const col_array *array, size_t row, buf *out,
                                   parka_error *err) {
    col_decimal value = COL_VALUES(array, col_decimal)[row];
    size_t size = (size_t)type->column.width;
    if (type->type == AVRO_BYTES) {
        size = decimal_least_bytes(value);
        buf_put_zigzag(out, (int64_t)size);
    } else if (size < sizeof value && (value < 0 ? ~value : value) >> (8 * size - 1)) {
        return refuse(array, "a decimal that is too large for its Avro type", err);
    }
    decimal_put_bytes(out, value, size);
    return PARKA_OK;
}

static parka_status encode_symbol(const avro_schema *type, const col_array *array, size_t row, buf *out,
                                  parka_error *err) {
    for (size_t i = 0; i < type->column.num_symbols; i++) {
        if (!span_is(col_bytes_at(array, row), type->column.symbols[i])) continue;
        buf_put_zigzag(out, (int64_t)i);
        return PARKA_OK;
    }
    return refuse(array, "a value that is not a symbol of its enum", err);
}

static parka_status encode_items(const avro_schema *type, const col_array *array, size_t row, buf *out,
                                 parka_error *err) {
    const int32_t *offsets = col_offsets(array) + row;
    const col_array *items = array->children;
    if (offsets[1] > offsets[0]) buf_put_zigzag(out, offsets[1] - offsets[0]);
    for (size_t i = (size_t)offsets[0]; i < (size_t)offsets[1]; i++) {
        if (type->type == AVRO_MAP) {
            if (col_is_null(&items->children[0], i)) return refuse(array, "a null key", err);
            avro_put_bytes(out, col_bytes_at(&items->children[0], i));
        }
        TRY(encode(type->members->type, type->type == AVRO_MAP ? &items->children[1] : items, i, out, err));
    }
    buf_put_byte(out, 0);
    return PARKA_OK;
}

/* Inlined into the loop over a record's fields, since a call would cost as much as most values do. */
__attribute__((always_inline)) static inline parka_status encode(const avro_schema *schema, const col_array *array,
                                                                 size_t row, buf *out, parka_error *err) {
    avro_optional optional = avro_unwrap(schema);
    const avro_schema *type = optional.value;
    if (col_is_null(array, row) && type->type != AVRO_NULL) {
        if (optional.null_branch < 0) return refuse(array, "a null, but is not nullable", err);
        buf_put_byte(out, (uint8_t)(2 * optional.null_branch));
        return PARKA_OK;
    }
    if (optional.value_branch >= 0) buf_put_byte(out, (uint8_t)(2 * optional.value_branch));
    if (type->column.kind == COL_DECIMAL) return encode_decimal(type, array, row, out, err);
    switch (type->type) {
    case AVRO_BOOLEAN: buf_put_byte(out, array->values.data[row]); break;
    case AVRO_INT: buf_put_zigzag(out, COL_VALUES(array, int32_t)[row]); break;
    case AVRO_LONG: buf_put_zigzag(out, COL_VALUES(array, int64_t)[row]); break;
    case AVRO_FLOAT: buf_put_le32(out, COL_VALUES(array, uint32_t)[row]); break;
    case AVRO_DOUBLE: buf_put_le64(out, COL_VALUES(array, uint64_t)[row]); break;
    case AVRO_BYTES:
    case AVRO_STRING: avro_put_bytes(out, col_bytes_at(array, row)); break;
    case AVRO_FIXED: buf_put_span(out, col_value_at(array, row)); break;
    case AVRO_ENUM: return encode_symbol(type, array, row, out, err);
    case AVRO_ARRAY:
    case AVRO_MAP: return encode_items(type, array, row, out, err);
    default: return encode_fields(type, array, row, out, err);
    }
    return PARKA_OK;
}

static parka_status encode_fields(const avro_schema *record, const col_array *array, size_t row, buf *out,
                                  parka_error *err) {
    for (size_t i = 0; i < record->count; i++) TRY(encode(record->members[i].type, &array->children[i], row, out, err));
    return PARKA_OK;
}

parka_status avro_rows_encode(const avro_schema *schema, const col_array *batch, buf *out, parka_error *err) {
    TRY(avro_check_column(schema, batch->field, err));
    buf_reserve(out, col_size_bytes(batch) + batch->length * (sizeof(uint32_t) + batch->num_children));
    for (size_t row = 0; row < batch->length; row++) {
        size_t start = out->size;
        buf_put_be32(out, 0);
        TRY(encode(schema, batch, row, out, err));
        TRY(buf_status(out, err));
        size_t size = out->size - start - sizeof(uint32_t);
        if (size > INT32_MAX) return err_set(err, PARKA_BAD_INPUT, "a row is larger than 2 GB");
        uint32_t prefix = __builtin_bswap32((uint32_t)size);
        memcpy(out->data + start, &prefix, sizeof prefix);
    }
    return buf_status(out, err);
}
