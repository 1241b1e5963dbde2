#include <math.h>

#include "column/array.h"

bool col_rows_equal(const col_array *a, size_t a_row, const col_array *b, size_t b_row) {
    bool a_null = col_is_null(a, a_row);
    bool b_null = col_is_null(b, b_row);
    if (a_null || b_null) return a_null == b_null;
    if (!col_is_nested(a->field)) return span_equal(col_value_at(a, a_row), col_value_at(b, b_row));
    if (a->field->kind == COL_STRUCT) {
        for (size_t i = 0; i < a->num_children; i++) {
            if (!col_rows_equal(&a->children[i], a_row, &b->children[i], b_row)) return false;
        }
        return true;
    }
    size_t a_first = (size_t)col_offsets(a)[a_row];
    size_t b_first = (size_t)col_offsets(b)[b_row];
    size_t count = (size_t)col_offsets(a)[a_row + 1] - a_first;
    if (count != (size_t)col_offsets(b)[b_row + 1] - b_first) return false;
    for (size_t i = 0; i < count; i++) {
        if (!col_rows_equal(a->children, a_first + i, b->children, b_first + i)) return false;
    }
    return true;
}

static int order_reals(double a, double b) {
    return isnan(a) || isnan(b) ? ORDER(!!isnan(a), !!isnan(b)) : ORDER(a, b);
}

int col_rows_compare(const col_array *a, size_t a_row, const col_array *b, size_t b_row) {
    if (col_is_integer(a->field)) return ORDER(col_integer_at(a, a_row), col_integer_at(b, b_row));
    switch (a->field->kind) {
    case COL_FLOAT: return order_reals(COL_VALUES(a, float)[a_row], COL_VALUES(b, float)[b_row]);
    case COL_DOUBLE: return order_reals(COL_VALUES(a, double)[a_row], COL_VALUES(b, double)[b_row]);
    case COL_DECIMAL: return ORDER(COL_VALUES(a, col_decimal)[a_row], COL_VALUES(b, col_decimal)[b_row]);
    default: return span_compare(col_value_at(a, a_row), col_value_at(b, b_row));
    }
}
