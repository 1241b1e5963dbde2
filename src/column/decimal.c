#include "column/decimal.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static bool take_byte(span *text, char wanted) {
    span taken;
    return text->size && text->at[0] == (uint8_t)wanted && cur_take(text, 1, &taken);
}

static bool take_minus(span *text) { return !take_byte(text, '+') && take_byte(text, '-'); }

static span take_digits(span *text) {
    span digits = {0};
    size_t count = 0;
    while (count < text->size && is_digit(text->at[count])) count++;
    cur_take(text, count, &digits);
    return digits;
}

static bool take_exponent(span *text, int64_t *out) {
    *out = 0;
    if (!take_byte(text, 'e') && !take_byte(text, 'E')) return true;
    bool negative = take_minus(text);
    span digits = take_digits(text);
    if (!digits.size || digits.size > 9) return false;
    for (size_t i = 0; i < digits.size; i++) *out = *out * 10 + (digits.at[i] - '0');
    if (negative) *out = -*out;
    return true;
}

bool decimal_parse(span text, int32_t scale, bool round, col_decimal *out) {
    bool negative = take_minus(&text);
    span whole = take_digits(&text), fraction = take_byte(&text, '.') ? take_digits(&text) : (span){0};
    int64_t exponent, count = (int64_t)(whole.size + fraction.size);
    if (!count || !take_exponent(&text, &exponent) || text.size) return false;

    int64_t kept = (int64_t)whole.size + exponent + scale;
    col_decimal value = 0, most = decimal_power(DECIMAL_MAX_DIGITS - 1);
    for (int64_t i = 0; i < count || (value && i < kept); i++) {
        size_t at = (size_t)i;
        int digit = i >= count ? 0 : (at < whole.size ? whole.at[at] : fraction.at[at - whole.size]) - '0';
        if (i < kept ? value >= most : digit && !round) return false;
        if (i < kept) value = value * 10 + digit;
        else if (i == kept) value += digit >= 5;
    }
    *out = negative ? -value : value;
    return value < most * 10;
}

double decimal_to_double(col_decimal value, int32_t scale) {
    const unsigned long long split = 10000000000000000000U;
    unsigned __int128 size = value < 0 ? -(unsigned __int128)value : (unsigned __int128)value;
    char text[64]; /* With no decimal point, the locale plays no part. */
    snprintf(text, sizeof text, "%s%llu%019llue%d", value < 0 ? "-" : "", (unsigned long long)(size / split),
             (unsigned long long)(size % split), -scale);
    return strtod(text, NULL);
}
