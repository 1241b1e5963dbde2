/* Measures a column's values, to find which type they need: whether any is not null, and how many digits they have.
 *
 * A table's inferred type widens only if the values need that, which the input's type cannot tell. pandas, for one,
 * gives whole numbers as doubles once one is missing, and a column of nulls as doubles too. The results go into each
 * field's `values`. */
#pragma once

#include "column/array.h"

/* Marks the fields of `input` whose values decide how the table's schema grows. `stored` may be NULL. The names of
 * `input` must have been bound (see col_bind_names). */
void col_plan_measuring(const col_field *stored, col_field *input);
/* Whether more rows could change what is known of the field, or of one under it. */
bool col_wants_measuring(const col_field *field);
/* Measures a batch, which may be sparse, into the marked fields. They pair with the array's children by position. */
void col_measure(col_field *field, const col_array *array);
/* After the last row. */
void col_end_measuring(col_field *field);

/* Whether the field is known to hold only nulls. For a schema, that there are no rows. */
static inline bool col_has_no_values(const col_field *field) {
    return field->kind == COL_NULL || field->untyped || (field->values.measured && !field->values.any);
}

/* Whether the field is a plain integer, double or decimal. A float never widens, since values are rounded to it. */
bool col_may_widen(const col_field *field);
/* Whether a type that may widen holds every one of the values exactly. */
bool col_holds(const col_field *field, const col_values *values);
void col_values_add(col_values *into, const col_values *more);

/* Each of these acts at every depth. */
void col_mark_inferred(col_field *field);
void col_make_final(col_field *field);
void col_forget_values(col_field *field);
/* Makes the stand-in type of each untyped field its real type, which may still widen. True if there was such a
 * field. */
bool col_close_untyped(col_field *field);
/* Whether the types, the names and what parka notes of them are all the same. */
bool col_same_columns(const col_field *a, const col_field *b);
