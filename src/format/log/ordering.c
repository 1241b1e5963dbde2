#include "format/log/ordering.h"

#include "column/decimal.h"
#include "column/text/format.h"

typedef union {
    col_decimal number; /* Little-endian, so its first bytes are also the narrower integer. */
    float single;
    double real;
} slot;

static bool rescale(col_decimal *value, int64_t digits) {
    if (digits > DECIMAL_MAX_DIGITS || digits < -DECIMAL_MAX_DIGITS) return !*value;
    if (digits >= 0) return !__builtin_mul_overflow(*value, decimal_power((int32_t)digits), value);
    col_decimal step = decimal_power((int32_t)-digits), rest = *value % step;
    *value /= step;
    return !rest;
}

/* A value that was written before its column was promoted still counts. It is promoted just as stored rows are, or a
 * tie between them would be lost. */
static bool fit(const log_value *value, const col_field *field, slot *room, span *out) {
    bool plain = value->kind == COL_INT32 || value->kind == COL_INT64, same = value->kind == field->kind;
    *out = (span){(const uint8_t *)room, col_value_width(field)};
    room->number = value->number;
    if (col_is_integer(field)) {
        if (same && (field->kind == COL_TIME || field->kind == COL_TIMESTAMP) &&
            !rescale(&room->number, 3 * ((int64_t)field->unit - COL_MICROS)))
            return false;
        return (plain || same) && room->number == (out->size == 4 ? (int32_t)room->number : (int64_t)room->number);
    }
    switch (field->kind) {
    case COL_BOOL: return same;
    case COL_FLOAT: room->single = plain ? (float)value->number : (float)value->real; return plain || same;
    case COL_DOUBLE:
        room->real = plain ? (double)value->number : value->real;
        if (value->kind == COL_FLOAT) room->real = format_float_as_double((float)value->real);
        return plain || same || value->kind == COL_FLOAT;
    case COL_DECIMAL: return (plain || same) && rescale(&room->number, (int64_t)field->scale - value->scale);
    case COL_STRING:
    case COL_BINARY:
    case COL_FIXED:
        *out = value->bytes;
        return (value->kind == COL_STRING || value->kind == COL_BINARY) &&
               (field->kind != COL_FIXED || value->bytes.size == (size_t)field->width);
    default: return false;
    }
}

parka_status log_ordering_append(col_array *ordering, const log_value *values, size_t count, parka_error *err) {
    if (!ordering) return PARKA_OK;
    slot room;
    span bytes;
    bool usable = count && count == ordering->num_children;
    if (count == 1 && values->kind == COL_INT32 && !values->number) usable = false;
    for (size_t i = 0; usable && i < count; i++) usable = fit(&values[i], ordering->children[i].field, &room, &bytes);
    if (!usable) return col_append_nulls(ordering, 1, err);
    for (size_t i = 0; i < count; i++) {
        fit(&values[i], ordering->children[i].field, &room, &bytes);
        TRY(col_append_value(&ordering->children[i], bytes, err));
    }
    return col_append_nested(ordering, err);
}
