/* Packs the values that a row has in several columns into one sortable value: an integer or a string of bytes that
 * compares as those values do from left to right. Composite keys and ordering values can so be hashed and compared as
 * one column. */
#pragma once

#include "column/array.h"

/* What col_append_sortable makes of columns of these types, none of them nested: an integer or bytes. */
const col_field *col_sortable_field(const col_field *const *fields, size_t count);

/* Appends one value for each row. A null counts as zero or empty. Floating-point values are in Java's order: -0.0 is
 * below 0.0, and NaN is greatest. */
parka_status col_append_sortable(col_array *out, const col_array *const *columns, size_t count, parka_error *err);

static inline bool col_sortable_less(const col_array *a, size_t a_row, const col_array *b, size_t b_row) {
    if (!a->offsets.size) return COL_VALUES(a, int64_t)[a_row] < COL_VALUES(b, int64_t)[b_row];
    return span_compare(col_bytes_at(a, a_row), col_bytes_at(b, b_row)) < 0;
}

/* Gives the numbers of the rows in rising order of their sortable values, for the caller to free. It is stable. */
parka_status col_sort_rows(const col_array *values, uint32_t **out, parka_error *err);
