/* Parses numbers and dates in the local formats that spreadsheets write, such as 1.234,5 and 31.01.2024. */
#pragma once

#include "column/text/parse.h"

enum { LOCAL_NUMBER_SIZE = 96 };

typedef struct {
    uint8_t bytes[LOCAL_NUMBER_SIZE];
    size_t size;
    bool grouped;
} local_number;

/* Rewrites a number whose decimal mark is `mark` so that it has a point, no thousands separators and an ASCII minus.
 * False if its separators are in the wrong places. True does not yet mean that it is a number. */
bool local_number_normalize(span text, uint8_t mark, local_number *out);

typedef struct {
    parse_moment moment;
    bool order_matters; /* Day and month are both numbers, and differ. */
    bool dotted;
} local_moment;

/* 2024/1/31, 31.01.2024, 1/31/2024, 31-Jan-2024 or Jan 31, 2024, with an optional time, AM or PM, and zone. */
bool local_moment_parse(span text, bool day_first, local_moment *out);

/* The digits of a fraction from the seventh on, which in a time are below a microsecond. Empty if there are none. */
span local_find_nanos(span text);

static inline span local_trim(span text) {
    while (text.size && (text.at[0] == ' ' || text.at[0] == '\t')) text = (span){text.at + 1, text.size - 1};
    while (text.size && (text.at[text.size - 1] == ' ' || text.at[text.size - 1] == '\t')) text.size--;
    return text;
}

static inline bool local_take(span *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->at, prefix, size) != 0) return false;
    *text = (span){text->at + size, text->size - size};
    return true;
}
