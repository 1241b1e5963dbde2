/* Formats values as text, and parses them again. Nothing here depends on the locale. */
#pragma once

#include "column/array.h"

typedef struct {
    int64_t year;
    int month, day;
} civil_date;

int64_t civil_to_days(civil_date date);
civil_date civil_from_days(int64_t days);

/* Writes at most 20 bytes, with no NUL, and returns how many. */
size_t format_integer(char *into, int64_t value);

/* A value that is not null, as Java prints it: 1, true, 0.1, 1.0E7, 1.50 (BigDecimal.toString), 2024-01-02. Times and
 * timestamps are their raw number, and bytes are in hexadecimal. This is how Hudi formats keys and partition values.
 * Not for nested kinds. */
void format_java(buf *out, const col_array *array, size_t row);

/* The double that a float's Java format reads as, which is how Hudi promotes a stored one: 0.1f becomes 0.1. */
double format_float_as_double(float value);

/* A value for people and CSV: shortest round-trip floats, ISO 8601 times, hex for binary, JSON for nested, and nothing
 * for null. */
void format_plain(buf *out, const col_array *array, size_t row);
void format_json(buf *out, const col_array *array, size_t row);
void format_json_string(buf *out, span text); /* In quotes, escaped. */

/* Appends the value that `text` stands for, for a kind that is not nested; the inverse of format_plain. A timestamp may
 * have a T or a space and a zone; without a zone an instant is in UTC. Text that is no such value, or that the type
 * cannot hold exactly (floats round to nearest), is PARKA_BAD_INPUT and leaves the array as it was. */
parka_status col_parse_value(col_array *array, span text, parka_error *err);

bool text_is_utf8(span text);
