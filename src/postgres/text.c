/* PostgreSQL's texts of the types that Hudi has too:
 *
 *   timestamp  0044-03-15 12:30:00.5+00 BC   The year has four digits or more, and only an instant has the zone.
 *   bytea      \x00ff
 *   array      {1,NULL,"a \"b\""}            It starts with "[" if a lower bound is not 1. */
#include "column/decimal.h"
#include "column/text/parse.h"
#include "column/text/uuid.h"
#include "postgres/values.h"

#define US_PER_SECOND 1000000

static bool take_suffix(span *text, const char *suffix) {
    size_t size = strlen(suffix);
    if (text->size < size || memcmp(text->at + text->size - size, suffix, size) != 0) return false;
    text->size -= size;
    return true;
}

static bool take_date(span *text, int64_t *out_days) {
    bool is_bc = take_suffix(text, " BC");
    int year;
    civil_date date;
    if (!parse_take_digits(text, 4, 7, &year) || !parse_take_byte(text, '-') ||
        !parse_take_digits(text, 2, 2, &date.month) || !parse_take_byte(text, '-') ||
        !parse_take_digits(text, 2, 2, &date.day) || date.month < 1 || date.month > 12)
        return false;

    date.year = is_bc ? 1 - year : year; /* The year before 1 is 1 BC. */
    *out_days = civil_to_days(date);
    return true;
}

static bool take_time(span *text, int64_t *out_us) {
    int hour, minute, second, fraction = 0;
    if (!parse_take_digits(text, 2, 2, &hour) || !parse_take_byte(text, ':') ||
        !parse_take_digits(text, 2, 2, &minute) || !parse_take_byte(text, ':') ||
        !parse_take_digits(text, 2, 2, &second))
        return false;

    if (parse_take_byte(text, '.')) {
        size_t before = text->size;
        if (!parse_take_digits(text, 1, 6, &fraction)) return false;
        for (size_t digits = before - text->size; digits < 6; digits++) fraction *= 10;
    }
    *out_us = (int64_t)(hour * 3600 + minute * 60 + second) * US_PER_SECOND + fraction;
    return true;
}

static pg_outcome put_moment(pg_codec codec, span text, col_array *column) {
    int64_t days, time_us, moment_us;
    if (span_is(text, "infinity") || span_is(text, "-infinity")) return PG_MISFIT;
    if (!take_date(&text, &days)) return PG_MALFORMED;
    if (codec == PG_DATE) {
        if (text.size) return PG_MALFORMED;
        return days == (int32_t)days ? pg_put_fixed(column, &(int32_t){(int32_t)days}, sizeof(int32_t)) : PG_MISFIT;
    }

    if (!parse_take_byte(&text, ' ') || !take_time(&text, &time_us) ||
        !span_is(text, codec == PG_TIMESTAMPTZ ? "+00" : ""))
        return PG_MALFORMED;
    if (__builtin_mul_overflow(days, SECONDS_PER_DAY * US_PER_SECOND, &moment_us) ||
        __builtin_add_overflow(moment_us, time_us, &moment_us))
        return PG_MISFIT;
    return pg_put_fixed(column, &moment_us, sizeof moment_us);
}

static pg_outcome put_integer(span text, col_array *column) {
    int64_t number;
    if (column->field->kind == COL_INT64) {
        bool parsed = parse_short_integer(text, &number) || parse_value(column->field, text, &number);
        return parsed ? pg_put_fixed(column, &number, sizeof number) : PG_MALFORMED;
    }
    if (!parse_short_integer(text, &number) || number != (int32_t)number) return PG_MALFORMED;
    return pg_put_fixed(column, &(int32_t){(int32_t)number}, sizeof(int32_t));
}

static pg_outcome put_numeric(const pg_form *form, span text, col_array *column) {
    col_decimal number;
    if (!decimal_parse(text, form->scale, false, &number) || !decimal_fits(number, decimal_power(form->precision)))
        return PG_MISFIT;
    return pg_put_fixed(column, &number, sizeof number);
}

static pg_outcome put_bytes(span text, col_array *column) {
    if (!parse_take_byte(&text, '\\') || !parse_take_byte(&text, 'x') || text.size % 2) return PG_MALFORMED;
    uint8_t *into = buf_extend(&column->values, text.size / 2);
    if (!into) return PG_NO_MEMORY;

    for (size_t i = 0; i < text.size; i += 2) {
        int high = parse_hex_digit(text.at[i]), low = parse_hex_digit(text.at[i + 1]);
        if (high < 0 || low < 0) return PG_MALFORMED;
        into[i / 2] = (uint8_t)(high << 4 | low);
    }
    return pg_finish_bytes(column);
}

static pg_outcome put_scalar(const pg_form *form, span text, col_array *column) {
    float single;
    double number;
    int64_t time_us;
    uint8_t uuid[UUID_BYTES];
    switch (form->codec) {
    case PG_TEXT: return pg_put_string(form, text, column);
    case PG_BOOL:
        if (!span_is(text, "t") && !span_is(text, "f")) return PG_MALFORMED;
        return pg_put_fixed(column, &(uint8_t){*text.at == 't'}, 1);
    case PG_INT2:
    case PG_INT4:
    case PG_INT8:
    case PG_OID: return put_integer(text, column);
    case PG_FLOAT4: return parse_value(column->field, text, &single) ? pg_put_float(single, column) : PG_MALFORMED;
    case PG_FLOAT8: return parse_value(column->field, text, &number) ? pg_put_double(number, column) : PG_MALFORMED;
    case PG_NUMERIC: return put_numeric(form, text, column);
    case PG_TIME: return take_time(&text, &time_us) && !text.size ? pg_put_time(time_us, column) : PG_MALFORMED;
    case PG_UUID:
        if (!uuid_parse(text, uuid)) return PG_MALFORMED;
        return uuid_append(column, uuid, NULL) ? PG_NO_MEMORY : PG_DECODED;
    case PG_BYTEA: return put_bytes(text, column);
    default: return put_moment(form->codec, text, column);
    }
}

/* Takes the rest of an element whose opening quote has been taken, and puts it in `out` without its escapes. */
static bool take_quoted(span *text, buf *out) {
    out->size = 0;
    for (uint8_t byte; cur_read(text, &byte, 1); buf_put_byte(out, byte)) {
        if (byte == '"') return true;
        if (byte == '\\' && !cur_read(text, &byte, 1)) return false;
    }
    return false;
}

static pg_outcome put_element(const pg_form *form, span *text, buf *scratch, col_array *elements) {
    if (parse_take_byte(text, '"')) {
        if (!buf_reserve(scratch, 0) || !take_quoted(text, scratch))
            return scratch->failed ? PG_NO_MEMORY : PG_MALFORMED;
        return scratch->failed ? PG_NO_MEMORY : put_scalar(form, buf_span(scratch), elements);
    }

    const uint8_t *comma = memchr(text->at, ',', text->size);
    span element;
    if (!cur_take(text, comma ? (size_t)(comma - text->at) : text->size, &element)) return PG_MALFORMED;
    return span_is(element, "NULL") ? pg_put_null(elements) : put_scalar(form, element, elements);
}

static pg_outcome put_array(const pg_form *form, span text, buf *scratch, col_array *column) {
    if (parse_take_byte(&text, '[')) return PG_MISFIT;
    if (!parse_take_byte(&text, '{') || !take_suffix(&text, "}")) return PG_MALFORMED;
    if (parse_take_byte(&text, '{')) return PG_MISFIT;

    for (bool more = text.size > 0; more; more = parse_take_byte(&text, ',')) {
        pg_outcome outcome = put_element(form, &text, scratch, column->children);
        if (outcome) return outcome;
    }
    return text.size ? PG_MALFORMED : pg_finish_array(column);
}

pg_outcome pg_append_text(const pg_form *form, span text, buf *scratch, col_array *column) {
    return form->is_array ? put_array(form, text, scratch, column) : put_scalar(form, text, column);
}
