/* What a column's values need of its type. A type that was inferred changes only if values ask for it, which the type
 * of the input cannot tell: pandas gives whole numbers as doubles once one is missing, and a column of nulls too. */
#pragma once

#include "column/array.h"

/* Marks the fields of `input` whose values decide how the table's schema grows. `stored` may be NULL, and the names
 * have been bound. */
void col_plan_measuring(const col_field *stored, col_field *input);
/* Whether more rows could tell more of the field, or of one under it. */
bool col_wants_measuring(const col_field *field);
/* Adds to the marked fields, which pair with the array's by position. The array may be a sparse batch. */
void col_measure(col_field *field, const col_array *array);
/* After the last row. */
void col_end_measuring(col_field *field);

/* Whether the field is known to hold only nulls. For a schema, that there are no rows. */
static inline bool col_has_no_values(const col_field *field) {
    return field->kind == COL_NULL || field->untyped || (field->values.measured && !field->values.any);
}

/* An integer, a double or a decimal, which stands for nothing else. Floats round, so they never need more. */
bool col_may_widen(const col_field *field);
/* Whether a type that may widen holds every one of the values exactly. */
bool col_holds(const col_field *field, const col_values *values);
void col_values_add(col_values *into, const col_values *more);

/* Each of these acts at every depth. */
void col_mark_inferred(col_field *field);
void col_make_final(col_field *field);
void col_forget_values(col_field *field);
/* An untyped field keeps the type that stood in, which may still widen. True if there was one. */
bool col_close_untyped(col_field *field);
/* Whether the types, the names and what parka notes of them are all the same. */
bool col_same_columns(const col_field *a, const col_field *b);
