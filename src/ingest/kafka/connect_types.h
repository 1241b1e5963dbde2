/* The schemas that Kafka Connect's JSON converter sends with each message. They tell the types of new columns, and
 * which values are not what they look like: a decimal is base64, and a date or timestamp a number. */
#pragma once

#include "column/field.h"

/* Start as {.a.mem = mem}. */
typedef struct {
    arena a;
    span text;        /* The schema that the rest was read from. */
    col_field fields; /* The members whose type it tells. */
    uint8_t *codings; /* For each, how its values are sent. */
    bool is_fresh;    /* The latest schema differed from the one before. */
} connect_types;

/* Takes the types of the schema's struct `member`, or if that is NULL of the schema itself. Costs next to nothing while
 * the schema stays the same. An empty one has no types. */
parka_status connect_types_use(connect_types *types, span schema, const char *member, parka_error *err);

/* Appends `value`, the JSON of the member `name`, as a column of its type reads it. */
parka_status connect_types_put(const connect_types *types, span name, span value, buf *out, parka_error *err);
