/* The arithmetic that decimals need: powers of ten, ranges, and big-endian bytes. */
#pragma once

#include "column/array.h"

#define DECIMAL_MAX_DIGITS 38

static inline col_decimal decimal_power(int32_t digits) {
    unsigned __int128 power = 1, square = 10;
    for (; digits > 0; digits >>= 1, square *= square) {
        if (digits & 1) power *= square;
    }
    return (col_decimal)power;
}

/* `limit` is ten to the power of the precision. */
static inline bool decimal_fits(col_decimal value, col_decimal limit) { return value < limit && value > -limit; }

/* Reads two's complement of any length; false if it needs more than 128 bits. */
static inline bool decimal_from_bytes(span bytes, col_decimal *out) {
    uint8_t sign = bytes.size && bytes.at[0] >= 0x80 ? 0xFF : 0;
    unsigned __int128 value = sign ? ~(unsigned __int128)0 : 0;
    for (size_t i = 0; i < bytes.size; i++) {
        if (i + sizeof value < bytes.size && bytes.at[i] != sign) return false;
        value = value << 8 | bytes.at[i];
    }
    *out = (col_decimal)value;
    return (*out < 0) == (sign != 0);
}

/* The fewest bytes of two's complement that hold `value`. */
static inline size_t decimal_least_bytes(col_decimal value) {
    size_t size = 1;
    for (; value > INT8_MAX || value < INT8_MIN; value >>= 8) size++;
    return size;
}

static inline void decimal_put_bytes(buf *out, col_decimal value, size_t size) {
    uint8_t *into = buf_extend(out, size);
    for (size_t i = size; into && i-- > 0; value >>= 8) into[i] = (uint8_t)value;
}

/* Reads text as BigDecimal does ("-1.5", "2E+3") into units of `scale`. Digits beyond the scale are rounded half away
 * from zero if `round`, and else refused, as is a result of more than 38 digits. */
bool decimal_parse(span text, int32_t scale, bool round, col_decimal *out);

/* PARKA_CORRUPT if a value at any depth has more digits than its type. Input is checked as it arrives, but a stored
 * file may hold one in a wider physical type. */
parka_status decimal_check_digits(const col_array *array, parka_error *err);

double decimal_to_double(col_decimal value, int32_t scale); /* Correctly rounded. */
