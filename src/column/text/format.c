#include "column/text/format.h"

#include <float.h>
#include <math.h>

#include "column/text/duration.h"
#include "column/text/numeral.h"
#include "column/text/parse.h"
#include "column/text/uuid.h"

enum { DIGITS_SIZE = 40, SCALAR_SIZE = 64 };

static inline char *put_pair(char *into, unsigned value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
                                "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
                                "8081828384858687888990919293949596979899";
    memcpy(into, pairs + (size_t)2 * value, 2);
    return into + 2;
}

/* Exactly `count` digits, with zeros in front. */
static inline char *put_padded(char *into, uint64_t value, size_t count) {
    size_t left = count;
    for (; left >= 4; left -= 4, value /= 10000) {
        unsigned four = (unsigned)(value % 10000);
        put_pair(put_pair(into + left - 4, four / 100), four % 100);
    }
    if (left >= 2) put_pair(into + left - 2, (unsigned)value % 100);
    if (left & 1) into[0] = (char)('0' + (left == 3 ? value / 100 : value));
    return into + count;
}

static inline size_t count_digits(uint64_t value) {
    static const uint64_t least[] = {0,
                                     10U,
                                     100U,
                                     1000U,
                                     10000U,
                                     100000U,
                                     1000000U,
                                     10000000U,
                                     100000000U,
                                     1000000000U,
                                     10000000000U,
                                     100000000000U,
                                     1000000000000U,
                                     10000000000000U,
                                     100000000000000U,
                                     1000000000000000U,
                                     10000000000000000U,
                                     100000000000000000U,
                                     1000000000000000000U,
                                     10000000000000000000U};
    size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + (value >= least[guess]);
}

size_t format_integer(char *into, int64_t value) {
    bool negative = value < 0;
    uint64_t magnitude = negative ? 0 - (uint64_t)value : (uint64_t)value;
    *into = '-';
    return (size_t)(put_padded(into + negative, magnitude, count_digits(magnitude)) - into);
}

static void put_integer(buf *out, int64_t value) {
    if (buf_reserve(out, 20)) out->size += format_integer((char *)out->data + out->size, value);
}

/* The digits with the point after `point` of them, which may lie outside, and `whole_suffix` if none follows it. */
static void put_positional(buf *out, const char *digits, size_t count, int point, const char *whole_suffix) {
    if (point <= 0) {
        buf_put_text(out, "0.");
        if (point) buf_fill(out, '0', (size_t)-point);
        buf_put(out, digits, count);
    } else if ((size_t)point >= count) {
        buf_put(out, digits, count);
        if ((size_t)point > count) buf_fill(out, '0', (size_t)point - count);
        buf_put_text(out, whole_suffix);
    } else {
        buf_put(out, digits, (size_t)point);
        buf_put_byte(out, '.');
        buf_put(out, digits + point, count - (size_t)point);
    }
}

/* Up to version 18, Java prints a whole number below 2^63 with all the digits above a quarter of its last bit, and so
 * often with more than the fewest: the float 2^30 is 1.07374182E9. Elsewhere it prints the fewest, but for slips that
 * we do not follow: a few numbers from 2^63 up (2e23 as 1.9999999999999998E23), powers of two far from 1, and
 * subnormals. */
static numeral_short java_digits(double value, bool single) {
    if (value == (single ? FLT_TRUE_MIN : DBL_TRUE_MIN))
        return single ? (numeral_short){14, -46} : (numeral_short){49, -325};
    if (value >= 0x1p63 || value != floor(value)) return numeral_shortest(value, single);
    int spare_bits = ilogb(value) - (single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1;
    int dropped = spare_bits > 0 ? (int)count_digits(UINT64_C(1) << spare_bits) - 1 : 0;
    uint64_t unit = (uint64_t)decimal_power(dropped);
    numeral_short result = {((uint64_t)value + unit / 2) / unit, dropped};
    for (; result.digits % 10 == 0; result.digits /= 10) result.exponent++;
    return result;
}

double format_float_as_double(float value) {
    if (value == 0 || !isfinite(value)) return isnan(value) ? NAN : value;
    numeral_short number = java_digits(fabsf(value), true);
    char digits[DIGITS_SIZE];
    span whole = {(const uint8_t *)digits, format_integer(digits, (int64_t)number.digits)};
    return numeral_to_double(
        &(numeral){.negative = value < 0, .whole = whole, .exponent = number.exponent, .digits = number.digits});
}

static void put_floating(buf *out, double value, bool single, bool java) {
    if (signbit(value) && !isnan(value)) buf_put_byte(out, '-');
    if (value == 0 || !isfinite(value)) {
        buf_put_text(out, value == 0 ? "0.0" : (isnan(value) ? "NaN" : "Infinity"));
        return;
    }
    numeral_short number = java ? java_digits(fabs(value), single) : numeral_shortest(fabs(value), single);
    char digits[DIGITS_SIZE];
    size_t count = format_integer(digits, (int64_t)number.digits);
    int point = (int)count + number.exponent;
    if (java ? point > -3 && point <= 7 : point > -4 && point <= 16) {
        put_positional(out, digits, count, point, ".0");
        return;
    }
    put_positional(out, digits, count, 1, java ? ".0" : "");
    buf_put_byte(out, java ? 'E' : 'e');
    put_integer(out, point - 1);
}

static void put_decimal(buf *out, col_decimal value, int scale, bool java) {
    const uint64_t split = UINT64_C(10000000000000000000);
    unsigned __int128 magnitude = value < 0 ? 0 - (unsigned __int128)value : (unsigned __int128)value;
    char digits[DIGITS_SIZE];
    uint64_t head = (uint64_t)(magnitude < split ? magnitude : magnitude / split);
    char *end = put_padded(digits, head, count_digits(head));
    if (magnitude >= split) end = put_padded(end, (uint64_t)(magnitude % split), 19);
    size_t count = (size_t)(end - digits);
    int point = (int)count - scale;
    bool scientific = java && (scale < 0 || point < -5);
    if (value < 0) buf_put_byte(out, '-');
    put_positional(out, digits, count, scientific ? 1 : point, "");
    if (!scientific) return;
    buf_put_text(out, point > 1 ? "E+" : "E");
    put_integer(out, point - 1);
}

static char *put_date(char *into, int64_t days) {
    civil_date date = civil_from_days(days);
    uint64_t year = (uint64_t)(date.year < 0 ? -date.year : date.year);
    if (date.year < 0 || date.year > 9999) *into++ = date.year < 0 ? '-' : '+';
    into = put_padded(into, year, MAX(count_digits(year), 4U));
    *into++ = '-';
    into = put_pair(into, (unsigned)date.month);
    *into++ = '-';
    return put_pair(into, (unsigned)date.day);
}

static char *put_time(char *into, uint64_t ticks, col_unit unit) {
    uint64_t per_second = (uint64_t)unit_per_second(unit), seconds = ticks / per_second, hours = seconds / 3600;
    into = put_padded(into, hours, MAX(count_digits(hours), 2U));
    *into++ = ':';
    into = put_pair(into, (unsigned)(seconds / 60 % 60));
    *into++ = ':';
    into = put_pair(into, (unsigned)(seconds % 60));
    uint64_t fraction = ticks % per_second;
    if (!fraction) return into;
    size_t count = count_digits(per_second) - 1;
    for (; fraction % 1000 == 0; fraction /= 1000) count -= 3;
    *into++ = '.';
    return put_padded(into, fraction, count);
}

static void put_temporal(buf *out, const col_field *field, int64_t value) {
    if (!buf_reserve(out, SCALAR_SIZE)) return;
    char *start = (char *)out->data + out->size, *at = start;
    if (field->kind == COL_DATE) {
        at = put_date(at, value);
    } else if (field->kind == COL_TIME) {
        if (value < 0) *at++ = '-';
        at = put_time(at, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, field->unit);
    } else {
        int64_t per_day = SECONDS_PER_DAY * unit_per_second(field->unit), ticks = value % per_day;
        at = put_date(at, value / per_day - (ticks < 0));
        *at++ = 'T';
        at = put_time(at, (uint64_t)(ticks < 0 ? ticks + per_day : ticks), field->unit);
        if (field->utc) *at++ = 'Z';
    }
    out->size += (size_t)(at - start);
}

static void put_hex(buf *out, span bytes) {
    char *into = buf_extend(out, 2 * bytes.size);
    for (size_t i = 0; into && i < 2 * bytes.size; i++)
        into[i] = "0123456789abcdef"[i & 1 ? bytes.at[i / 2] & 15 : bytes.at[i / 2] >> 4];
}

static void put_uuid(buf *out, span bytes) {
    uint8_t *into = buf_extend(out, UUID_TEXT_BYTES);
    if (into) uuid_format(bytes.at, into);
}

static void put_scalar(buf *out, const col_array *array, size_t row, bool java) {
    const col_field *field = array->field;
    switch (field->kind) {
    case COL_BOOL: buf_put_text(out, array->values.data[row] ? "true" : "false"); break;
    case COL_INT32:
    case COL_INT64:
        if (field->duration && !java) duration_format(out, col_integer_at(array, row), field->unit);
        else put_integer(out, col_integer_at(array, row));
        break;
    case COL_FLOAT: put_floating(out, COL_VALUES(array, float)[row], true, java); break;
    case COL_DOUBLE: put_floating(out, COL_VALUES(array, double)[row], false, java); break;
    case COL_DECIMAL: put_decimal(out, COL_VALUES(array, col_decimal)[row], field->scale, java); break;
    case COL_DATE:
    case COL_TIME:
    case COL_TIMESTAMP:
        if (java && field->kind != COL_DATE) put_integer(out, col_integer_at(array, row));
        else put_temporal(out, field, col_integer_at(array, row));
        break;
    case COL_STRING: buf_put_span(out, col_bytes_at(array, row)); break;
    case COL_FIXED: (field->uuid ? put_uuid : put_hex)(out, col_value_at(array, row)); break;
    case COL_BINARY: put_hex(out, col_bytes_at(array, row)); break;
    default: break;
    }
}

void format_java(buf *out, const col_array *array, size_t row) { put_scalar(out, array, row, true); }

void format_plain(buf *out, const col_array *array, size_t row) {
    if (col_is_null(array, row)) return;
    if (col_is_nested(array->field)) format_json(out, array, row);
    else put_scalar(out, array, row, false);
}

void format_json_string(buf *out, span text) {
    size_t start = 0;
    buf_put_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.at[i];
        if (c >= ' ' && c != '"' && c != '\\') continue;
        buf_put(out, text.at + start, i - start);
        start = i + 1;
        if (c == '\n') buf_put_text(out, "\\n");
        else if (c == '\r') buf_put_text(out, "\\r");
        else if (c == '\t') buf_put_text(out, "\\t");
        else buf_printf(out, c < ' ' ? "\\u%04x" : "\\%c", c);
    }
    if (start < text.size) buf_put(out, text.at + start, text.size - start);
    buf_put_byte(out, '"');
}

static void put_json_key(buf *out, const col_array *keys, size_t row) {
    if (keys->field->kind == COL_STRING) {
        format_json_string(out, col_bytes_at(keys, row));
    } else {
        buf text = {.mem = out->mem};
        format_plain(&text, keys, row);
        format_json_string(out, buf_span(&text));
        out->failed |= text.failed;
        buf_clear(&text);
    }
    buf_put_byte(out, ':');
}

static void put_json_nested(buf *out, const col_array *array, size_t row) {
    const col_field *field = array->field;
    bool repeated = col_is_repeated(field);
    size_t first = repeated ? (size_t)col_offsets(array)[row] : 0;
    size_t end = repeated ? (size_t)col_offsets(array)[row + 1] : array->num_children;
    buf_put_byte(out, field->kind == COL_LIST ? '[' : '{');
    for (size_t i = first; i < end; i++) {
        if (i > first) buf_put_byte(out, ',');
        if (field->kind == COL_LIST) {
            format_json(out, array->children, i);
        } else if (field->kind == COL_MAP) {
            put_json_key(out, &array->children->children[0], i);
            format_json(out, &array->children->children[1], i);
        } else {
            format_json_string(out, span_of_text(field->children[i].name));
            buf_put_byte(out, ':');
            format_json(out, &array->children[i], row);
        }
    }
    buf_put_byte(out, field->kind == COL_LIST ? ']' : '}');
}

/* JSON has no NaN or infinity, so those go in quotes, as Spark writes them. */
static bool is_bare_in_json(const col_array *array, size_t row) {
    if (array->field->kind == COL_FLOAT) return isfinite(COL_VALUES(array, float)[row]);
    if (array->field->kind == COL_DOUBLE) return isfinite(COL_VALUES(array, double)[row]);
    return array->field->kind <= COL_DECIMAL && !array->field->duration;
}

void format_json(buf *out, const col_array *array, size_t row) {
    if (array->field->kind == COL_NULL || col_is_null(array, row)) {
        buf_put_text(out, "null");
    } else if (col_is_nested(array->field)) {
        put_json_nested(out, array, row);
    } else if (array->field->kind == COL_STRING) {
        format_json_string(out, col_bytes_at(array, row));
    } else {
        bool quoted = !is_bare_in_json(array, row);
        if (quoted) buf_put_byte(out, '"');
        put_scalar(out, array, row, false);
        if (quoted) buf_put_byte(out, '"');
    }
}
