/* Converts numbers between decimal text and binary, exactly and without the locale. */
#pragma once

#include "column/decimal.h"

/* A number as it was written: [sign] digits [. digits] [e [sign] digits]. Borrows from the text. */
typedef struct {
    bool negative, has_point, has_exponent;
    span whole, fraction;
    int64_t exponent; /* As written, clamped far beyond any type's range. */
    uint64_t digits;  /* Those of `whole` and `fraction` as one integer; it wraps when there are more than 19. */
} numeral;

bool numeral_scan(span text, numeral *out);

typedef enum { NUMERAL_EXACT, NUMERAL_ROUNDED, NUMERAL_TOO_LARGE } numeral_fit;

/* The greatest integer not above the number times 10^scale. Too large means more than 38 digits. */
numeral_fit numeral_floor(const numeral *number, int64_t scale, col_decimal *out);

/* Both round to nearest, and give an infinity where the number is out of range. */
double numeral_to_double(const numeral *number);
float numeral_to_float(const numeral *number);

/* Whether the nearest double, printed with as many digits, is the same number again. */
bool numeral_survives_double(const numeral *number);

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} numeral_short;

/* The fewest digits that read back as `value`, which is positive and finite; with `single`, as a float. */
numeral_short numeral_shortest(double value, bool single);
