#include "column/decimal.h"

#include <stdio.h>
#include <stdlib.h>

#include "column/text/numeral.h"

#define MOST_EXPONENT 999999999 /* About where BigDecimal's range ends. */

parka_status decimal_check_digits(const col_array *array, parka_error *err) {
    for (size_t i = 0; i < array->num_children; i++) TRY(decimal_check_digits(&array->children[i], err));
    if (array->field->kind != COL_DECIMAL) return PARKA_OK;
    const col_decimal *values = COL_VALUES(array, col_decimal), limit = decimal_power(array->field->precision);
    for (size_t row = 0; row < array->length; row++) {
        if (decimal_fits(values[row], limit) || col_is_null(array, row)) continue;
        return err_set(err, PARKA_CORRUPT, "column '%s' has a stored decimal of more than its %d digits",
                       array->field->name, array->field->precision);
    }
    return PARKA_OK;
}

bool decimal_parse(span text, int32_t scale, bool round, col_decimal *out) {
    numeral number;
    if (!numeral_scan(text, &number) || llabs(number.exponent) > MOST_EXPONENT) return false;
    span whole = number.whole, fraction = number.fraction;
    int64_t count = (int64_t)(whole.size + fraction.size), kept = (int64_t)whole.size + number.exponent + scale;
    col_decimal value = 0, most = decimal_power(DECIMAL_MAX_DIGITS - 1);
    for (int64_t i = 0; i < count || (value && i < kept); i++) {
        size_t at = (size_t)i;
        int digit = i >= count ? 0 : (at < whole.size ? whole.at[at] : fraction.at[at - whole.size]) - '0';
        if (i < kept ? value >= most : digit && !round) return false;
        if (i < kept) value = value * 10 + digit;
        else if (i == kept) value += digit >= 5;
    }
    *out = number.negative ? -value : value;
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
