#include "column/text/parse.h"

#include <math.h>
#include <stdio.h>

#include "column/text/duration.h"
#include "column/text/numeral.h"
#include "column/text/uuid.h"
#include "util/encoding/utf8.h"

bool parse_is_word(span text, const char *word) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.at[i];
        if (!word[i] || (c >= 'A' && c <= 'Z' ? c | 0x20 : c) != (uint8_t)word[i]) return false;
    }
    return !word[text.size];
}

bool parse_non_finite(span text, double *out) {
    bool negative = parse_take_byte(&text, '-');
    if (!negative) parse_take_byte(&text, '+');
    if (parse_is_word(text, "nan")) *out = NAN;
    else if (parse_is_word(text, "inf") || parse_is_word(text, "infinity")) *out = negative ? -INFINITY : INFINITY;
    else return false;
    return true;
}

static bool take_fraction(span *text, int *nanos) {
    static const int scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    size_t before = text->size;
    if (!parse_take_digits(text, 1, 9, nanos)) return false;
    *nanos *= scales[before - text->size];
    while (parse_take_byte(text, '0')) continue;
    return true;
}

bool parse_take_time(span *text, int64_t *out_nanos) {
    int hour, minute, second = 0, nanos = 0;
    if (!parse_take_digits(text, 1, 2, &hour) || !parse_take_byte(text, ':') || !parse_take_digits(text, 2, 2, &minute))
        return false;
    if (parse_take_byte(text, ':')) {
        if (!parse_take_digits(text, 2, 2, &second)) return false;
        if ((parse_take_byte(text, '.') || parse_take_byte(text, ',')) && !take_fraction(text, &nanos)) return false;
    }
    *out_nanos = (hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + nanos;
    return hour < 24 && minute < 60 && second < 60;
}

bool parse_zone(span text, parse_moment *moment) {
    moment->has_zone = text.size;
    moment->offset_seconds = 0;
    if (!text.size) return true;
    parse_take_byte(&text, ' ');
    if (parse_is_word(text, "z") || parse_is_word(text, "utc") || parse_is_word(text, "gmt")) return true;
    bool west = parse_take_byte(&text, '-');
    int hours, minutes = 0, seconds = 0;
    if ((!west && !parse_take_byte(&text, '+')) || !parse_take_digits(&text, 2, 2, &hours)) return false;
    if ((parse_take_byte(&text, ':') || text.size) && !parse_take_digits(&text, 2, 2, &minutes)) return false;
    if (parse_take_byte(&text, ':') && !parse_take_digits(&text, 2, 2, &seconds)) return false;
    moment->offset_seconds = (hours * 3600 + minutes * 60 + seconds) * (west ? -1 : 1);
    return !text.size && hours < 24 && minutes < 60 && seconds < 60;
}

bool parse_iso_moment(span text, parse_moment *out) {
    bool negative = parse_take_byte(&text, '-'), extended = negative || parse_take_byte(&text, '+');
    civil_date date;
    int year;
    if (!parse_take_digits(&text, 4, extended ? 9 : 4, &year) || !parse_take_byte(&text, '-') ||
        !parse_take_digits(&text, 2, 2, &date.month) || !parse_take_byte(&text, '-') ||
        !parse_take_digits(&text, 2, 2, &date.day))
        return false;
    date.year = negative ? -year : year;
    if (!civil_is_valid(date)) return false;
    *out = (parse_moment){.days = civil_to_days(date), .has_time = text.size};
    if (!text.size) return true;
    if (!parse_take_byte(&text, 'T') && !parse_take_byte(&text, ' ') && !parse_take_byte(&text, 't')) return false;
    return parse_take_time(&text, &out->nanos) && parse_zone(text, out);
}

col_decimal parse_moment_nanos(const parse_moment *moment) {
    return (col_decimal)(moment->days * SECONDS_PER_DAY - moment->offset_seconds) * NANOS_PER_SECOND + moment->nanos;
}

static bool store_integer(col_decimal value, size_t width, void *out) {
    int64_t wide = (int64_t)value;
    int32_t narrow = (int32_t)value;
    if (width == sizeof wide) memcpy(out, &wide, sizeof wide);
    else memcpy(out, &narrow, sizeof narrow);
    return value == (width == sizeof wide ? wide : narrow);
}

static bool nanos_to_unit(int64_t nanos, col_unit unit, int64_t *out) {
    if (unit == COL_MILLIS) return (*out = nanos / 1000000) * 1000000 == nanos;
    if (unit == COL_MICROS) return (*out = nanos / 1000) * 1000 == nanos;
    *out = nanos;
    return true;
}

bool parse_store_moment(const col_field *field, const parse_moment *moment, void *out) {
    if (field->kind == COL_DATE) return !moment->nanos && !moment->has_zone && store_integer(moment->days, 4, out);
    int64_t ticks;
    if ((moment->has_zone && !field->utc) || !nanos_to_unit(moment->nanos, field->unit, &ticks)) return false;
    col_decimal seconds = moment->days * SECONDS_PER_DAY - moment->offset_seconds;
    return store_integer(seconds * unit_per_second(field->unit) + ticks, 8, out);
}

static bool parse_bool(span text, uint8_t *out) {
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *out = i & 1;
        if (parse_is_word(text, words[i])) return true;
    }
    return false;
}

static bool parse_exact(const col_field *field, span text, void *out) {
    numeral number;
    col_decimal value;
    bool decimal = field->kind == COL_DECIMAL;
    if (!numeral_scan(text, &number) || numeral_floor(&number, decimal ? field->scale : 0, &value)) return false;
    if (!decimal) return store_integer(value, field->kind == COL_INT64 ? 8 : 4, out);
    memcpy(out, &value, sizeof value);
    return (value < 0 ? -value : value) < decimal_power(field->precision);
}

static bool parse_floating(span text, bool single, void *out) {
    numeral number;
    double value;
    if (numeral_scan(text, &number)) {
        value = single ? numeral_to_float(&number) : numeral_to_double(&number);
        if (isinf(value)) return false;
    } else if (!parse_non_finite(text, &value)) {
        return false;
    }
    if (single) memcpy(out, &(float){(float)value}, sizeof(float));
    else memcpy(out, &value, sizeof value);
    return true;
}

static bool parse_duration(const col_field *field, span text, void *out) {
    int64_t step = NANOS_PER_SECOND / unit_per_second(field->unit);
    col_decimal nanos;
    return duration_parse(text, &nanos) && nanos % step == 0 && store_integer(nanos / step, sizeof(int64_t), out);
}

bool parse_value(const col_field *field, span text, void *out) {
    parse_moment moment;
    int64_t ticks;
    switch (field->kind) {
    case COL_BOOL: return parse_bool(text, out);
    case COL_INT32:
    case COL_INT64:
    case COL_DECIMAL: return (field->duration ? parse_duration : parse_exact)(field, text, out);
    case COL_FLOAT:
    case COL_DOUBLE: return parse_floating(text, field->kind == COL_FLOAT, out);
    case COL_DATE:
    case COL_TIMESTAMP: return parse_iso_moment(text, &moment) && parse_store_moment(field, &moment, out);
    case COL_TIME:
        return parse_take_time(&text, &ticks) && !text.size && nanos_to_unit(ticks, field->unit, &ticks) &&
               store_integer(ticks, field->unit == COL_MILLIS ? 4 : 8, out);
    default: return false;
    }
}

const char *parse_show(span text, char shown[PARSE_SHOWN_SIZE]) {
    size_t size = 0;
    shown[size++] = '\'';
    while (text.size && size < PARSE_SHOWN_SIZE - 32) {
        span rest = text;
        uint32_t character;
        if (utf8_take(&rest, &character) && character >= ' ' && (character < 0x7F || character > 0x9F)) {
            memcpy(shown + size, text.at, text.size - rest.size);
            size += text.size - rest.size;
            text = rest;
        } else {
            size += (size_t)snprintf(shown + size, 5, "\\x%02x", text.at[0]);
            text = (span){text.at + 1, text.size - 1};
        }
    }
    (void)snprintf(shown + size, 5, "%s'", text.size ? "..." : "");
    return shown;
}

static const char *refusal_reason(const col_field *field, span text) {
    numeral number;
    parse_moment moment;
    if (field->uuid) return "";
    if (field->duration) return ": write it as in ISO 8601, such as P1DT2H30.5S, to the microsecond";
    if (field->kind == COL_STRING) return ": it is not UTF-8";
    if (field->kind == COL_BINARY || field->kind == COL_FIXED) return ": write two hexadecimal digits for each byte";
    if (field->kind >= COL_INT32 && field->kind <= COL_DECIMAL && numeral_scan(text, &number))
        return ": the type cannot hold that number";
    if (field->kind != COL_DATE && field->kind != COL_TIMESTAMP) return "";
    if (!parse_iso_moment(text, &moment)) return "";
    if (field->kind == COL_DATE) return moment.has_time ? ": it has a time of day" : ": it is out of range";
    if (moment.has_zone && !field->utc) return ": it has a time zone, and the type is a wall clock without one";
    return ": it is too precise or out of range";
}

parka_status parse_refuse(const col_field *field, span text, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE];
    return err_set(err, PARKA_BAD_INPUT, "%s is not a valid %s%s", parse_show(text, shown), col_type_text(field, type),
                   refusal_reason(field, text));
}

static parka_status append_hex(col_array *array, span text, parka_error *err) {
    const col_field *field = array->field;
    size_t size = text.size / 2;
    bool valid = text.size % 2 == 0 && (field->kind == COL_BINARY || size == (size_t)field->width);
    for (size_t i = 0; valid && i < text.size; i++) valid = parse_hex_digit(text.at[i]) >= 0;
    if (!valid) return parse_refuse(field, text, err);
    uint8_t *bytes = buf_extend(&array->values, size);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)(parse_hex_digit(text.at[2 * i]) * 16 + parse_hex_digit(text.at[2 * i + 1]));
    if (field->kind == COL_BINARY) buf_put_le32(&array->offsets, (uint32_t)array->values.size);
    return col_commit_rows(array, 1, NULL, err);
}

parka_status col_parse_value(col_array *array, span text, parka_error *err) {
    const col_field *field = array->field;
    uint8_t value[sizeof(col_decimal)];
    if (uuid_fits(field) && uuid_parse(text, value)) return uuid_append(array, value, err);
    if (field->uuid) return parse_refuse(field, text, err);
    if (field->kind == COL_BINARY || field->kind == COL_FIXED) return append_hex(array, text, err);
    if (field->kind == COL_STRING && text_is_utf8(text)) return col_append_value(array, text, err);
    if (!parse_value(field, text, value)) return parse_refuse(field, text, err);
    return col_append_value(array, (span){value, col_value_width(field)}, err);
}

bool text_is_utf8(span text) { return utf8_valid_bytes(text) == text.size; }
