/* Reads the types of Kafka Connect and Debezium from a message's schema, which is either that of Connect's JSON
 * converter or an Avro schema. The types decide those of the table's columns. They also tell which values need
 * decoding: a decimal is sent as bytes, and a date as a number. */
#pragma once

#include "column/array.h"

/* How a value is sent. */
typedef enum {
    SENT_AS_IT_IS,
    SENT_AS_BYTES,              /* In JSON, base64. */
    SENT_AS_COUNT,              /* A date, time or timestamp, in days or in `unit`. */
    SENT_AS_NUMBER,             /* The same, for a column that holds the number itself. */
    SENT_AS_ISO_TEXT,           /* An instant. */
    SENT_AS_UNSCALED,           /* A decimal, as the bytes of its digits. */
    SENT_AS_SCALE_AND_UNSCALED, /* A number of any scale, which only text can hold. */
} connect_coding;

typedef struct connect_type {
    col_field *column; /* What its values become. */
    connect_coding sent;
    col_unit unit;
    bool is_rounded_up;      /* The column is wider than the schema asks, so that the source's can grow. */
    bool must_be_exact;      /* Digits below a microsecond are refused, not cut. */
    bool has_no_placeholder; /* For an unchanged large array of these, Debezium sends null. */
    int32_t scale;
    size_t count;
    struct connect_type *children; /* A struct's members, or the one element of a list or value of a map. */
} connect_type;

/* Gives the type of the struct `member` of the schema, or if that is NULL of the schema itself. Members whose types no
 * column can hold are left out. An empty schema has no members. */
parka_status connect_type_of_json(arena *a, span schema, const char *member, connect_type *out, parka_error *err);
/* `decoded` is a struct of columns that avro_schema_to_field gave. The result borrows their names. */
parka_status connect_type_of_avro(arena *a, const col_field *decoded, connect_type *out, parka_error *err);

/* Guesses `has_no_placeholder` from a column's type alone, for messages that have no schema. */
bool connect_has_no_placeholder(const col_field *element);

/* Adjusts `type` to a column that exists already. If that column stores values as they are sent, or is narrower than
 * our rounded-up type but wide enough, it keeps its type. */
void connect_type_fit(connect_type *type, const col_field *existing);
