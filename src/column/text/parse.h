/* The strict parsers of single values that col_parse_value is built on. They are for callers that fill buffers
 * themselves, or that examine text before it has a type. */
#pragma once

#include "column/text/format.h"

/* Parses a sign and at most 18 digits, which covers nearly every integer. parse_value reads longer ones. */
static inline bool parse_short_integer(span text, int64_t *out) {
    if (!text.size) return false;
    bool negative = text.at[0] == '-';
    if (text.size - negative - 1 >= 18) return false;
    int64_t value = 0;
    for (size_t i = negative; i < text.size; i++) {
        uint8_t digit = (uint8_t)(text.at[i] - '0');
        if (digit > 9) return false;
        value = value * 10 + digit;
    }
    *out = negative ? -value : value;
    return true;
}

static inline bool parse_take_byte(span *text, uint8_t byte) {
    if (!text->size || text->at[0] != byte) return false;
    *text = (span){text->at + 1, text->size - 1};
    return true;
}

/* Takes as many digits as there are, up to `most` (at most 9), and fails if they are fewer than `least`. */
static inline bool parse_take_digits(span *text, size_t least, size_t most, int *out) {
    size_t count = 0;
    int value = 0;
    for (; count < most && count < text->size && (uint8_t)(text->at[count] - '0') < 10; count++)
        value = value * 10 + (text->at[count] - '0');
    if (count < least) return false;
    *text = (span){text->at + count, text->size - count};
    *out = value;
    return true;
}

/* Whether `text` is `word`, which is in lower case, in any ASCII case. */
bool parse_is_word(span text, const char *word);
/* NaN, Inf or Infinity, in any case and with any sign. */
bool parse_non_finite(span text, double *out);

#define NANOS_PER_SECOND INT64_C(1000000000)
#define SECONDS_PER_DAY INT64_C(86400)

static inline int64_t unit_per_second(col_unit unit) {
    if (unit == COL_MILLIS) return 1000;
    return unit == COL_MICROS ? 1000000 : NANOS_PER_SECOND;
}

typedef struct {
    int64_t days;
    int64_t nanos;          /* Since midnight. */
    int32_t offset_seconds; /* East of UTC. */
    bool has_time, has_zone;
} parse_moment;

bool civil_is_valid(civil_date date);

/* Takes H:MM[:SS[.fraction]] from the front of `text`. */
bool parse_take_time(span *text, int64_t *out_nanos);
/* All of `text` as a zone, or as nothing: Z, UTC, GMT or an offset, after an optional space. */
bool parse_zone(span text, parse_moment *moment);
/* An ISO 8601 date, with an optional time after a T or a space, and then an optional zone. */
bool parse_iso_moment(span text, parse_moment *out);
/* In nanoseconds since 1970, with the zone applied. */
col_decimal parse_moment_nanos(const parse_moment *moment);
/* Stores a date or timestamp at `out`, if the type holds it exactly. */
bool parse_store_moment(const col_field *field, const parse_moment *moment, void *out);

/* Stores col_value_width bytes at `out`, for a kind from boolean to timestamp. */
bool parse_value(const col_field *field, span text, void *out);

/* Says why `text` is no value of the type, as PARKA_BAD_INPUT. */
parka_status parse_refuse(const col_field *field, span text, parka_error *err);

/* Text from the user in quotes, cut short and with unprintable bytes escaped, for a message. Returns `shown`. */
#define PARSE_SHOWN_SIZE 96
const char *parse_show(span text, char shown[PARSE_SHOWN_SIZE]);

/* The value of a hexadecimal digit, or -1. */
static inline int parse_hex_digit(uint8_t c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* From these on, the proleptic Gregorian calendar agrees with the one of Spark 2 and of java.sql. */
#define CIVIL_FIRST_GREGORIAN_DAY (-141427) /* 1582-10-15 */
#define CIVIL_1900_S INT64_C(-2208988800)
/* Whether `value` is a date or timestamp from before those. */
bool civil_is_ancient(const col_field *field, int64_t value);
