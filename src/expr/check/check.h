/* The conditions of CHECK constraints: SQL expressions over one row, in three-valued logic.
 *
 * A filter (expr/expr.h) compares columns with constants, which is what statistics can rule out. A condition also
 * computes, so it is a tree of typed values, and it only ever sees rows. docs/constraints.md has the language. A
 * condition never changes once parsed, so threads may share it. */
#pragma once

#include "column/array.h"

typedef struct check_condition check_condition;

/* What a condition is for a row. A CHECK refuses all from CHECK_FALSE on. */
typedef enum { CHECK_TRUE, CHECK_UNKNOWN, CHECK_FALSE, CHECK_OVERFLOW } check_outcome;

/* A column or a struct's member that a condition reads. */
typedef struct {
    const col_field *field;
    const size_t *path; /* The top-level column, and then struct members. */
    size_t depth;
} check_column;

/* Bad text, an unknown column or a mismatch of types is PARKA_BAD_INPUT, and SQL that the language lacks is
 * PARKA_UNSUPPORTED. The result lives in `a`, and `schema` must outlive it. */
parka_status check_parse(arena *a, const char *text, const col_field *schema, const check_condition **out,
                         parka_error *err);

/* Each once, in the order of their first use. */
const check_column *check_named_columns(const check_condition *condition, size_t *out_count);
/* `batch` has the schema's columns, or at least those that the condition reads. */
const col_array *check_column_values(const check_column *column, const col_array *batch);

/* Gives a check_outcome for each row of `batch`. */
parka_status check_evaluate(const check_condition *condition, mem_pool *mem, const col_array *batch, uint8_t *outcomes,
                            parka_error *err);
