/* The types of Kafka Connect and Debezium, as the JSON converter's schemas and Avro schemas state them. They give
 * columns their types, and tell which values are not what they look like: a decimal is bytes, and a date a number. */
#pragma once

#include "column/array.h"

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

/* Gives the struct `member` of the schema, or if that is NULL the schema itself. Members whose types no column can
 * hold are left out, and an empty schema has none. */
parka_status connect_type_of_json(arena *a, span schema, const char *member, connect_type *out, parka_error *err);
/* `decoded` is a struct of columns that avro_schema_to_field gave. The result borrows their names. */
parka_status connect_type_of_avro(arena *a, const col_field *decoded, connect_type *out, parka_error *err);

/* As `has_no_placeholder`, as far as the column alone tells. */
bool connect_has_no_placeholder(const col_field *element);

/* Where a column exists, and holds values as they are sent or is wide enough, that stays so. */
void connect_type_fit(connect_type *type, const col_field *existing);
