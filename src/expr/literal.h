/* Converts a filter's literal to a value of the column that it is compared with. */
#pragma once

#include "expr/node.h"

typedef enum {
    LITERAL_NULL,
    LITERAL_BOOL,
    LITERAL_NUMBER,
    LITERAL_STRING,
    LITERAL_TEMPORAL,
    LITERAL_HEX,
    LITERAL_UUID,
    LITERAL_DURATION
} literal_kind;

typedef struct {
    literal_kind kind;
    span text;
} expr_literal;

/* Where the type has no such value, as with 1.5 for an integer, `out` is the next one below and `exact` is false. */
parka_status expr_literal_bind(arena *a, const expr_literal *literal, const col_field *field, expr_value *out,
                               bool *exact, parka_error *err);
