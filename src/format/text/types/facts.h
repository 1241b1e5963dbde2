/* The facts that the survey gathers about one column of text, from which settle.c chooses its type.
 *
 * A reading is a way to take the values, such as numbers with a decimal comma, or dates with the day first. A value can
 * only rule readings out and add to what was seen, so the facts of a block may be merged more than once. In a column
 * that already has a type, the first value that proves a reading settles it. */
#pragma once

#include "column/field.h"
#include "format/text/options.h"

enum {
    READ_BOOL = 1,
    READ_POINT = 2, /* Numbers, by their decimal mark. */
    READ_COMMA = 4,
    READ_DAY_FIRST = 8, /* Dates and timestamps. ISO 8601 fits both. */
    READ_MONTH_FIRST = 16,
    READ_NUMBERS = READ_POINT | READ_COMMA,
    READ_MOMENTS = READ_DAY_FIRST | READ_MONTH_FIRST,
    READ_ALL = 31,
};

enum {
    SEEN_VALUE = 1 << 0,  /* Not a null, marker, object or array. */
    SEEN_NUMBER = 1 << 1, /* More than a word such as "Nan". */
    SEEN_OBJECT = 1 << 2,
    SEEN_ARRAY = 1 << 3,
    SEEN_TIME = 1 << 4,
    SEEN_ZONE = 1 << 5,
    SEEN_NO_ZONE = 1 << 6,
    SEEN_ORDER = 1 << 7, /* A date that depends on which comes first, but for one with dots. */
    SEEN_EMPTY = 1 << 8, /* Without quotes. */
    SEEN_BARE = 1 << 9,  /* A value without quotes. */
    SEEN_TEXT = 1 << 10, /* Null among numbers but a value among strings, such as spaces or a marker in quotes. */
    SEEN_QUOTED_EMPTY = 1 << 11,
    SEEN_DOTTED_ORDER = 1 << 12, /* What SEEN_ORDER leaves out. */
    SEEN_PUNCTUATION = 1 << 13,  /* A number with a point or comma, other than a number of JSON. */
    SEEN_NANOS = 1 << 14,        /* Digits below a microsecond, in a column that has its type. */
    /* Of the files that the values came from. */
    SEEN_COMMA_FILE = 1 << 15,
    SEEN_SEMICOLON_FILE = 1 << 16,
    SEEN_QUOTING_FILE = 1 << 17, /* Its header is all in quotes. */
    SEEN_DELIMITED_FILE = 1 << 18,
};

enum {
    NUMBER_REAL = 1 << 0,
    NUMBER_MARK = 1 << 1,
    NUMBER_NOT_FINITE = 1 << 2,
    NUMBER_PAST_DOUBLE = 1 << 3,
    NUMBER_PAST_INT64 = 1 << 4,
    NUMBER_GROUPED = 1 << 5,
    NUMBER_PROVEN = 1 << 6, /* Both grouped and with a decimal mark, as no list or address is. */
};

typedef struct {
    unsigned traits;
    int64_t whole_digits, scale;
    int64_t least_scale; /* Without the zeros at the end. */
} number_facts;

/* The first value that two readings take differently. */
typedef struct {
    uint8_t bytes[40];
    size_t size;
    const uint8_t *place; /* In its block, until the merge gives it a file and a line. */
    const char *file;
    uint64_t line;
} text_doubt;

typedef struct {
    bool typed; /* The table gives the type. Only the format is in question, and a bad value is left for the second pass
                   to report. */
    bool widens;             /* That type was inferred, and gives way to numbers that it cannot hold. */
    bool keeps_identifiers;  /* 007 and +47123 are not numbers. */
    unsigned first_readings; /* Before any value ruled one out. */
    unsigned readings, seen, markers;
    number_facts point, comma;
    text_doubt doubt;
    const char *proving_file, *dissenting_file; /* The first to rule a reading out, and another that needs it. */
} text_facts;

/* `known` is the column's type, or NULL. */
text_facts facts_start(const col_field *known, const text_options *options);
void facts_merge(text_facts *into, const text_facts *from);

/* A value that may be taken in the `allowed` ways. `place` is where it stands in its block. */
void facts_note(text_facts *facts, const text_options *options, span text, unsigned allowed, const uint8_t *place);

/* Whether the text would lose its first character as a number, as postal codes and telephone numbers would. */
bool facts_is_identifier(span text);

/* The integers that digits_parse takes say nothing but their length. */
void facts_note_short_integers(text_facts *facts, size_t most_digits);
