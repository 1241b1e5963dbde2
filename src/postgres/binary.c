/* PostgreSQL's binary forms, all big-endian:
 *
 *   row      count i16 | each: size i32, or -1 for null | value
 *   numeric  count i16 | weight i16 | sign u16 | scale u16 | digits of base 10,000, the first worth 10,000^weight
 *   array    dimensions i32 | flags i32 | element's type u32 | each dimension: length i32, lower bound i32 | as a row
 */
#include "column/decimal.h"
#include "column/text/uuid.h"
#include "postgres/pgoutput.h"
#include "postgres/values.h"

enum { NUMERIC_POSITIVE = 0, NUMERIC_NEGATIVE = 0x4000, NUMERIC_BASE = 10000, NUMERIC_BASE_DIGITS = 4 };
#define NULL_SIZE UINT32_MAX

static pg_outcome put_numeric(const pg_form *form, span value, col_array *column) {
    static const uint16_t powers[NUMERIC_BASE_DIGITS] = {1, 10, 100, 1000};
    uint16_t count, weight, sign, shown_scale;
    if (!pg_take_be16(&value, &count) || !pg_take_be16(&value, &weight) || !pg_take_be16(&value, &sign) ||
        !pg_take_be16(&value, &shown_scale) || value.size != (size_t)count * 2)
        return PG_MALFORMED;
    if (sign != NUMERIC_POSITIVE && sign != NUMERIC_NEGATIVE) return PG_MISFIT; /* NaN, or an infinity. */

    /* The power of ten that the next digit is worth, in units of the scale. */
    int32_t power = (int16_t)weight * NUMERIC_BASE_DIGITS + form->scale;
    if (count && power >= form->precision) return PG_MISFIT;

    unsigned __int128 units = 0;
    uint16_t digit;
    for (; pg_take_be16(&value, &digit); power -= NUMERIC_BASE_DIGITS) {
        if (digit >= NUMERIC_BASE) return PG_MALFORMED;
        if (power >= 0) {
            /* Only the first digit can pass the precision, and is refused before it can overflow. */
            int32_t room = form->precision - power;
            if (room < NUMERIC_BASE_DIGITS && digit >= powers[room]) return PG_MISFIT;
            units = units * NUMERIC_BASE + digit;
        } else if (power > -NUMERIC_BASE_DIGITS) {
            uint16_t dropped = powers[-power];
            if (digit % dropped) return PG_MISFIT;
            units = units * (NUMERIC_BASE / dropped) + digit / dropped;
        } else if (digit) {
            return PG_MISFIT;
        }
    }

    int32_t missing = power + NUMERIC_BASE_DIGITS; /* Zeros at the end are not sent. */
    if (count && missing > 0) units *= (unsigned __int128)decimal_power(missing);
    if (form->precision < NUMERIC_BASE_DIGITS && units >= powers[form->precision]) return PG_MISFIT;
    col_decimal number = sign == NUMERIC_NEGATIVE ? -(col_decimal)units : (col_decimal)units;
    return pg_put_fixed(column, &number, sizeof number);
}

static pg_outcome put_four_bytes(pg_codec codec, span value, col_array *column) {
    uint32_t bits;
    if (value.size != sizeof bits || !cur_be32(&value, &bits)) return PG_MALFORMED;

    if (codec == PG_OID) return pg_put_fixed(column, &(int64_t){bits}, sizeof(int64_t));
    if (codec == PG_FLOAT4) {
        float number;
        memcpy(&number, &bits, sizeof number);
        return pg_put_float(number, column);
    }

    /* The least and the greatest number stand for the infinities. */
    int32_t number = (int32_t)bits;
    if (codec == PG_DATE && (number == INT32_MIN || __builtin_add_overflow(number, PG_EPOCH_DAYS, &number)))
        return PG_MISFIT;
    return pg_put_fixed(column, &number, sizeof number);
}

static pg_outcome put_eight_bytes(pg_codec codec, span value, col_array *column) {
    uint64_t bits;
    if (value.size != sizeof bits || !cur_be64(&value, &bits)) return PG_MALFORMED;

    if (codec == PG_FLOAT8) {
        double number;
        memcpy(&number, &bits, sizeof number);
        return pg_put_double(number, column);
    }

    int64_t number = (int64_t)bits;
    if (codec == PG_TIME) return pg_put_time(number, column);
    if (codec != PG_INT8 && (number == INT64_MIN || __builtin_add_overflow(number, PG_EPOCH_US, &number)))
        return PG_MISFIT;
    return pg_put_fixed(column, &number, sizeof number);
}

static inline pg_outcome put_scalar(const pg_form *form, span value, col_array *column) {
    uint16_t small;
    uint8_t uuid[UUID_TEXT_BYTES];
    switch (form->codec) {
    case PG_TEXT:
        if (form->checks_text) return pg_put_string(form, value, column);
        /* fall through */
    case PG_BYTEA: buf_put_span(&column->values, value); return pg_finish_bytes(column);
    case PG_BOOL: return value.size == 1 ? pg_put_fixed(column, &(uint8_t){*value.at != 0}, 1) : PG_MALFORMED;
    case PG_INT2:
        if (value.size != sizeof small || !pg_take_be16(&value, &small)) return PG_MALFORMED;
        return pg_put_fixed(column, &(int32_t){(int16_t)small}, sizeof(int32_t));
    case PG_INT4:
    case PG_OID:
    case PG_FLOAT4:
    case PG_DATE: return put_four_bytes(form->codec, value, column);
    case PG_NUMERIC: return put_numeric(form, value, column);
    case PG_UUID:
        if (value.size != UUID_BYTES) return PG_MALFORMED;
        uuid_format(value.at, uuid);
        buf_put(&column->values, uuid, sizeof uuid);
        return pg_finish_bytes(column);
    default: return put_eight_bytes(form->codec, value, column);
    }
}

static pg_outcome put_array(const pg_form *form, span value, col_array *column) {
    uint32_t dimensions, flags, type, length = 0, lower_bound = 1;
    if (!cur_be32(&value, &dimensions) || !cur_be32(&value, &flags) || !cur_be32(&value, &type)) return PG_MALFORMED;
    if (dimensions && (!cur_be32(&value, &length) || !cur_be32(&value, &lower_bound))) return PG_MALFORMED;
    if (dimensions > 1 || lower_bound != 1) return PG_MISFIT;

    for (; length; length--) {
        uint32_t size;
        span element;
        if (!cur_be32(&value, &size) || (size != NULL_SIZE && !cur_take(&value, size, &element))) return PG_MALFORMED;
        pg_outcome outcome =
            size == NULL_SIZE ? pg_put_null(column->children) : put_scalar(form, element, column->children);
        if (outcome) return outcome;
    }
    return value.size ? PG_MALFORMED : pg_finish_array(column);
}

pg_outcome pg_append_binary(const pg_form *form, span value, col_array *column) {
    return form->is_array ? put_array(form, value, column) : put_scalar(form, value, column);
}

pg_outcome pg_append_copied_row(const pg_form *forms, span row, buf *scratch, col_array *batch,
                                size_t *out_bad_column) {
    uint16_t count;
    *out_bad_column = 0;
    if (!pg_take_be16(&row, &count) || count != batch->num_children) return PG_MALFORMED;

    for (size_t i = 0; i < count; i++) {
        const pg_form *form = &forms[i];
        col_array *column = &batch->children[i];
        pg_outcome outcome;
        uint32_t size;
        span value;
        if (!cur_be32(&row, &size) || (size != NULL_SIZE && !cur_take(&row, size, &value))) outcome = PG_MALFORMED;
        else if (size == NULL_SIZE) outcome = pg_put_null(column);
        else if (!form->is_array) outcome = put_scalar(form, value, column);
        else outcome = form->is_printed ? pg_append_text(form, value, scratch, column) : put_array(form, value, column);

        if (outcome) {
            *out_bad_column = i;
            return outcome;
        }
    }
    batch->length++;
    return row.size ? PG_MALFORMED : PG_DECODED;
}
