/* Hudi's VECTOR: a top-level column whose values are so many floats, doubles or 8-bit integers, stored as one fixed
 * binary in little-endian order. In Arrow it is a fixed-size list.
 *
 * A vector is a COL_FIXED whose `scale` is the bytes of an element: 4, 8 or 1. Input has the same `scale` and `width`
 * on a COL_LIST that came as such a fixed-size list. It is still a list, since a table may have it as one. */
#pragma once

#include "column/array.h"
#include "column/path.h"

static inline bool col_is_vector(const col_field *field) { return field->kind == COL_FIXED && field->scale; }
static inline int32_t vector_dimension(const col_field *field) { return field->width / MAX(field->scale, 1); }

/* "float", "double" or "int8". */
const char *vector_element_word(const col_field *field);
/* The bytes of an element that Hudi calls `name`, or 0 if there is none. */
int32_t vector_element_bytes(const char *name);
/* Marks a list of input, if a vector can hold it. */
void vector_mark_list(col_field *list, size_t dimension, int32_t element_bytes);

/* Makes vectors of the marked lists among the columns that `old`, which may be NULL, has no type for. Without
 * `is_allowed` they stay lists. */
parka_status vector_choose_columns(arena *a, const col_field *old, bool is_allowed, col_field *columns,
                                   parka_error *err);
/* Gives `schema` with marked lists in place of its vectors, for readers that parse values by a table's types. */
parka_status vector_as_lists(arena *a, const col_field *schema, const col_field **out, parka_error *err);

/* Whether a list of this type can become a vector. */
bool vector_can_take(const col_field *list, const col_field *vector);
/* Converts lists in place, as col_cast does. Elements are rounded to a float, but never cut to an integer. */
parka_status vector_from_lists(col_array *array, const col_field *to, const col_path *path, size_t *bad_row,
                               parka_error *err);
