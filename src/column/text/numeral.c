/* Reading uses Clinger's exact case, then the Eisel-Lemire method, then the C library for what those cannot decide.
 * Printing uses Giulietti's Schubfach method. Both multiply by the leading 128 bits of a power of ten. */
#include "column/text/numeral.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 uint128;

enum { LEAST_POWER = -342, GREATEST_POWER = 324, LAST_EXACT_POWER = 55, LIMBS = 20, DECIDING_DIGITS = 780 };

static uint128 leading_bits[GREATEST_POWER - LEAST_POWER + 1]; /* Rounded down. */
static pthread_once_t leading_bits_once = PTHREAD_ONCE_INIT;

static uint128 top_of(const uint64_t *limbs) {
    int top = LIMBS - 1;
    while (!limbs[top]) top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 bits = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift;
    return shift ? bits | limbs[top - 2] >> (64 - shift) : bits;
}

/* A power of ten has the same leading bits as that power of five. */
static void fill_leading_bits(void) {
    uint64_t rising[LIMBS] = {[2] = 1}, falling[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = 0; power <= GREATEST_POWER; power++) {
        leading_bits[power - LEAST_POWER] = top_of(rising);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) rising[i] = (uint64_t)(carry += (uint128)rising[i] * 5);
    }
    for (int power = -1; power >= LEAST_POWER; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 5) falling[i] = (uint64_t)((rest = rest << 64 | falling[i]) / 5);
        leading_bits[power - LEAST_POWER] = top_of(falling);
    }
}

static uint128 power_bits(int power) {
    pthread_once(&leading_bits_once, fill_leading_bits);
    return leading_bits[power - LEAST_POWER];
}

static int log2_of_power(int power) { return (power * 1741647) >> 19; }

static inline span scan_digits(const uint8_t **at, const uint8_t *end, uint64_t *digits) {
    const uint8_t *start = *at, *next = start;
    uint64_t value = *digits;
    for (; next < end && (uint8_t)(*next - '0') < 10; next++) value = value * 10 + (uint8_t)(*next - '0');
    *digits = value;
    *at = next;
    return (span){start, (size_t)(next - start)};
}

bool numeral_scan(span text, numeral *out) {
    if (!text.size) return false;
    const uint8_t *at = text.at, *end = at + text.size;
    *out = (numeral){.negative = *at == '-'};
    at += *at == '-' || *at == '+';
    out->whole = scan_digits(&at, end, &out->digits);
    out->has_point = at < end && *at == '.';
    at += out->has_point;
    out->fraction = scan_digits(&at, end, &out->digits);
    if (!out->whole.size && !out->fraction.size) return false;
    if (at == end) return true;
    if ((*at | 0x20) != 'e' || at + 1 == end) return false;
    at++;
    bool downward = *at == '-';
    at += *at == '-' || *at == '+';
    if (at == end) return false;
    for (; at < end; at++) {
        if ((uint8_t)(*at - '0') > 9) return false;
        out->exponent = MIN(out->exponent * 10 + (*at - '0'), INT64_C(1) << 40);
    }
    if (downward) out->exponent = -out->exponent;
    out->has_exponent = true;
    return true;
}

static size_t digit_count(const numeral *n) { return n->whole.size + n->fraction.size; }

static unsigned digit_at(const numeral *n, size_t index) {
    return (index < n->whole.size ? n->whole.at[index] : n->fraction.at[index - n->whole.size]) - (unsigned)'0';
}

/* The digits from the first that is not zero up to the last such; the last counts in units of 10^exponent. */
typedef struct {
    size_t first, count;
    int64_t exponent;
} significant_digits;

static significant_digits significant(const numeral *n) {
    size_t first = 0, end = digit_count(n);
    while (first < end && !digit_at(n, first)) first++;
    while (end > first && !digit_at(n, end - 1)) end--;
    return (significant_digits){first, end - first, n->exponent + (int64_t)n->whole.size - (int64_t)end};
}

numeral_fit numeral_floor(const numeral *number, int64_t scale, col_decimal *out) {
    int64_t shift = number->exponent - (int64_t)number->fraction.size + scale;
    col_decimal value = 0;
    bool rounded = false;
    if (digit_count(number) <= 19 && shift >= 0 && shift <= 19) {
        value = number->digits * decimal_power((int)shift);
    } else {
        significant_digits digits = significant(number);
        int64_t kept = digits.count ? (int64_t)digits.count + digits.exponent + scale : 0;
        if (kept > DECIMAL_MAX_DIGITS) return NUMERAL_TOO_LARGE;
        for (int64_t i = 0; i < kept; i++)
            value = value * 10 + ((size_t)i < digits.count ? digit_at(number, digits.first + (size_t)i) : 0);
        rounded = kept < (int64_t)digits.count;
    }
    *out = number->negative ? -value - rounded : value;
    return rounded ? NUMERAL_ROUNDED : NUMERAL_EXACT;
}

/* Text without a point means the same in every locale. Past the deciding digits it only matters that more follow. */
static double convert_slowly(const numeral *number, bool single) {
    significant_digits digits = significant(number);
    char text[DECIDING_DIGITS + 32];
    size_t count = MIN(digits.count, (size_t)DECIDING_DIGITS);
    if (!count) return 0;
    for (size_t i = 0; i < count; i++) text[i] = (char)('0' + digit_at(number, digits.first + i));
    if (count < digits.count) text[count - 1] = '1';
    (void)snprintf(text + count, 32, "e%" PRId64, digits.exponent + (int64_t)(digits.count - count));
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static bool convert_by_product(uint64_t digits, int power, double *out) {
    int zeros = __builtin_clzll(digits);
    digits <<= zeros;
    uint128 product = (uint128)digits * (uint64_t)(power_bits(power) >> 64);
    uint64_t high = (uint64_t)(product >> 64), low = (uint64_t)product, top = high >> 63;
    uint64_t mantissa = high >> (top + 9);
    bool may_carry = (high & 0x1FF) == 0x1FF && low + digits < digits;
    bool may_tie = !low && !(high & 0x1FF) && (mantissa & 3) == 1;
    int64_t exponent = log2_of_power(power) + 1086 - zeros + (int64_t)top;
    if (may_carry || may_tie || exponent < 1 || exponent > 2045) return false;
    uint64_t bits = ((uint64_t)(exponent - 1) << 52) + ((mantissa + 1) >> 1); /* The hidden bit adds the last 1. */
    memcpy(out, &bits, sizeof bits);
    return true;
}

static bool convert_quickly(const numeral *number, double *out) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int64_t power = number->exponent - (int64_t)number->fraction.size;
    for (size_t i = 0; i + 19 < digit_count(number); i++)
        if (digit_at(number, i)) return false;
    if (number->digits <= UINT64_C(1) << 53 && power >= -22 && power <= 22) {
        *out = power < 0 ? (double)number->digits / exact[-power] : (double)number->digits * exact[power];
        return true;
    }
    return number->digits && power >= LEAST_POWER && power <= GREATEST_POWER &&
           convert_by_product(number->digits, (int)power, out);
}

double numeral_to_double(const numeral *number) {
    double value;
    if (!convert_quickly(number, &value)) value = convert_slowly(number, false);
    return number->negative ? -value : value;
}

float numeral_to_float(const numeral *number) {
    double value = 0;
    uint64_t bits;
    bool quick = convert_quickly(number, &value);
    memcpy(&bits, &value, sizeof bits);
    /* Rounding twice goes wrong only from a double that lies halfway between two floats. */
    if (!quick || (bits & 0x1FFFFFFF) == 0x10000000 || value < FLT_MIN || value > FLT_MAX)
        value = convert_slowly(number, true);
    return (float)(number->negative ? -value : value);
}

bool numeral_survives_double(const numeral *number) {
    if (digit_count(number) <= DBL_DIG && !number->has_exponent) return true;
    significant_digits digits = significant(number);
    if (!digits.count) return true;
    double value = fabs(numeral_to_double(number));
    if (value == 0 || isinf(value)) return false;
    if (digits.count <= DBL_DIG && value >= DBL_MIN) return true;
    /* Programs print a double with its fewest digits, or with 17 (C's %.17g), or with 19 (NumPy's %.18e). */
    if (digits.count > (number->has_exponent ? 19U : 17U)) return false;
    uint64_t written = 0, printed = 0;
    for (size_t i = 0; i < digits.count; i++) written = written * 10 + digit_at(number, digits.first + i);
    numeral_short fewest = numeral_shortest(value, false);
    if (fewest.digits == written && fewest.exponent == digits.exponent) return true;
    char text[48];
    (void)snprintf(text, sizeof text, "%.*e", (int)digits.count - 1, value);
    for (const char *at = text; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') printed = printed * 10 + (uint64_t)(*at - '0');
    return printed == written;
}

/* The top 64 of the product's 192 bits, with the last one set if anything was lost. */
static uint64_t scale_to_odd(uint128 power, uint64_t value) {
    uint128 top = (power >> 64) * value + ((uint128)(uint64_t)power * value >> 64);
    return (uint64_t)(top >> 64) | ((uint64_t)top > 1);
}

/* Picks from the decimals that round to mantissa * 2^exponent. Bounds count in quarters of the last digit. */
static numeral_short pick_shortest(uint64_t mantissa, int exponent, bool narrow_below) {
    int power = (exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = exponent + log2_of_power(-power) + 1;
    uint128 scale = power_bits(-power) + (power > 0 || -power > LAST_EXACT_POWER);
    uint64_t odd = mantissa & 1;
    uint64_t least = scale_to_odd(scale, (4 * mantissa - 2 + narrow_below) << shift) + odd;
    uint64_t middle = scale_to_odd(scale, 4 * mantissa << shift);
    uint64_t most = scale_to_odd(scale, (4 * mantissa + 2) << shift) - odd;
    uint64_t below = middle / 4, tens = below / 10;
    bool down = least <= 40 * tens, up = 40 * tens + 40 <= most;
    if (tens && down != up) return (numeral_short){tens + up, power + 1};
    down = least <= 4 * below;
    up = 4 * below + 4 <= most;
    if (down == up) up = middle > 4 * below + 2 || (middle == 4 * below + 2 && (below & 1));
    return (numeral_short){below + up, power};
}

numeral_short numeral_shortest(double value, bool single) {
    int fraction_bits = single ? 23 : 52, least_exponent = single ? -149 : -1074;
    float narrow = single ? (float)value : 0;
    uint64_t bits = 0;
    if (single) memcpy(&bits, &narrow, sizeof narrow);
    else memcpy(&bits, &value, sizeof value);
    uint64_t hidden = UINT64_C(1) << fraction_bits, fraction = bits & (hidden - 1);
    int biased = (int)(bits >> fraction_bits);
    numeral_short result = biased
                               ? pick_shortest(fraction | hidden, least_exponent + biased - 1, !fraction && biased > 1)
                               : pick_shortest(fraction, least_exponent, false);
    for (; result.digits % 10000 == 0; result.digits /= 10000) result.exponent += 4;
    for (; result.digits % 10 == 0; result.digits /= 10) result.exponent++;
    return result;
}
