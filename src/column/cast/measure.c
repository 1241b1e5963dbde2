#include "column/cast/measure.h"

#include <math.h>

#include "column/text/numeral.h"

#define GREATEST_WHOLE_DOUBLE (INT64_C(1) << 53) /* Beyond it, neighbouring integers share a double. */
enum { DOUBLE_DIGITS = 15, INT32_DIGITS = 9 };   /* That always fit. */

static bool is_number(const col_field *field) {
    return field->kind >= COL_INT32 && field->kind <= COL_DECIMAL && !field->duration;
}

bool col_may_widen(const col_field *field) { return is_number(field) && field->kind != COL_FLOAT; }

bool col_holds(const col_field *field, const col_values *values) {
    if (field->kind == COL_DOUBLE) return !values->past_double;
    if (values->not_finite) return false;
    if (field->kind == COL_DECIMAL)
        return values->scale <= field->scale && values->whole_digits <= field->precision - field->scale;
    return !values->scale && (field->kind == COL_INT64 ? !values->past_int64 : values->whole_digits <= INT32_DIGITS);
}

void col_values_add(col_values *into, const col_values *more) {
    into->any |= more->any;
    into->not_finite |= more->not_finite;
    into->past_double |= more->past_double;
    into->past_int64 |= more->past_int64;
    into->whole_digits = MAX(into->whole_digits, more->whole_digits);
    into->scale = MAX(into->scale, more->scale);
}

void col_mark_inferred(col_field *field) {
    field->inferred = true;
    for (size_t i = 0; i < field->num_children; i++) col_mark_inferred(&field->children[i]);
}

void col_make_final(col_field *field) {
    field->inferred = field->untyped = false;
    for (size_t i = 0; i < field->num_children; i++) col_make_final(&field->children[i]);
}

void col_forget_values(col_field *field) {
    field->values = (col_values){0};
    for (size_t i = 0; i < field->num_children; i++) col_forget_values(&field->children[i]);
}

bool col_close_untyped(col_field *field) {
    bool any = field->untyped;
    field->untyped = false;
    for (size_t i = 0; i < field->num_children; i++) any |= col_close_untyped(&field->children[i]);
    return any;
}

static bool same_text(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

static bool same_marks(const col_field *a, const col_field *b) {
    bool same = a->untyped == b->untyped && same_text(a->original_name, b->original_name) &&
                same_text(a->text_form, b->text_form);
    for (size_t i = 0; same && i < a->num_children; i++)
        same = a->children[i].nullable == b->children[i].nullable && same_marks(&a->children[i], &b->children[i]);
    return same;
}

bool col_same_columns(const col_field *a, const col_field *b) { return col_same_type(a, b) && same_marks(a, b); }

static col_wanted wanted_of(const col_field *stored, const col_field *input) {
    if (input->kind == COL_NULL || input->values.measured) return COL_WANTS_NOTHING;
    if (!stored) return input->inferred && input->kind == COL_DOUBLE ? COL_WANTS_ANY : COL_WANTS_NOTHING;
    if (stored->untyped) return COL_WANTS_ANY;
    if (!is_number(stored) || !is_number(input) || col_same_type(stored, input)) return COL_WANTS_NOTHING;

    bool always_fits = input->kind == COL_INT32 && stored->kind != COL_DECIMAL;
    return stored->inferred && col_may_widen(stored) && !always_fits ? COL_WANTS_DIGITS : COL_WANTS_ANY;
}

void col_plan_measuring(const col_field *stored, col_field *input) {
    input->values.wanted = wanted_of(stored, input);
    if (stored && stored->kind != input->kind) {
        if (!stored->untyped) return;
        stored = NULL;
    }

    if (col_is_repeated(input)) col_plan_measuring(stored ? col_item(stored) : NULL, col_item(input));
    for (size_t i = 0; input->kind == COL_STRUCT && i < input->num_children; i++) {
        size_t own = stored ? col_field_find(stored, input->children[i].name) : COL_ABSENT;
        col_plan_measuring(own == COL_ABSENT ? NULL : &stored->children[own], &input->children[i]);
    }
}

bool col_wants_measuring(const col_field *field) {
    bool wants = field->values.wanted == COL_WANTS_DIGITS || (field->values.wanted && !field->values.any);
    for (size_t i = 0; !wants && i < field->num_children; i++) wants = col_wants_measuring(&field->children[i]);
    return wants;
}

static int32_t count_digits(unsigned __int128 value) {
    int32_t digits = 0;
    for (; value; value /= 10) digits++;
    return digits;
}

static void add_whole_number(col_values *values, col_decimal value) {
    values->whole_digits = MAX(values->whole_digits, count_digits((unsigned __int128)(value < 0 ? -value : value)));
    values->past_double |= value > GREATEST_WHOLE_DOUBLE || value < -GREATEST_WHOLE_DOUBLE;
    values->past_int64 |= value != (int64_t)value;
}

/* A null is stored as zero, which needs nothing. */
static void add_integers(col_values *values, const col_array *array) {
    int64_t least = 0, greatest = 0;
    for (size_t row = 0; row < array->length; row++) {
        int64_t value = col_integer_at(array, row);
        least = MIN(least, value);
        greatest = MAX(greatest, value);
    }
    add_whole_number(values, least);
    add_whole_number(values, greatest);
}

/* A fraction counts as the number that it prints as, just as in a cast. */
static void add_reals(col_values *values, const col_array *array) {
    bool single = array->field->kind == COL_FLOAT;
    double greatest = 0;
    for (size_t row = 0; row < array->length; row++) {
        double size = fabs(single ? COL_VALUES(array, float)[row] : COL_VALUES(array, double)[row]);
        values->not_finite |= !isfinite(size);
        if (!isfinite(size)) continue;
        greatest = MAX(greatest, size);
        if (size == trunc(size)) continue;
        int32_t scale = -numeral_shortest(size, single).exponent;
        values->scale = MAX(values->scale, scale);
    }
    values->past_int64 |= greatest >= 0x1p63;
    int32_t digits = greatest < 1e38 ? count_digits((unsigned __int128)greatest) : DECIMAL_MAX_DIGITS + 1;
    values->whole_digits = MAX(values->whole_digits, digits);
}

static bool fraction_survives_double(col_decimal size, int32_t scale) {
    if (size < decimal_power(DOUBLE_DIGITS)) return true;
    numeral_short printed = numeral_shortest(decimal_to_double(size, scale), false);
    return printed.digits == size && -printed.exponent == scale;
}

static void add_decimals(col_values *values, const col_array *array) {
    for (size_t row = 0; row < array->length; row++) {
        col_decimal value = COL_VALUES(array, col_decimal)[row];
        int32_t scale = array->field->scale;
        for (; scale > 0 && value % 10 == 0; scale--) value /= 10;
        add_whole_number(values, value / decimal_power(scale));
        values->scale = MAX(values->scale, scale);
        if (scale && !values->past_double)
            values->past_double = !fraction_survives_double(value < 0 ? -value : value, scale);
    }
}

void col_measure(col_field *field, const col_array *array) {
    if (!array->field) return;
    col_kind kind = array->field->kind;
    if (field->values.wanted) field->values.any |= kind != COL_NULL && array->null_count < array->length;
    if (field->values.wanted == COL_WANTS_DIGITS) {
        if (kind == COL_INT32 || kind == COL_INT64) add_integers(&field->values, array);
        if (kind == COL_FLOAT || kind == COL_DOUBLE) add_reals(&field->values, array);
        if (kind == COL_DECIMAL) add_decimals(&field->values, array);
    }

    for (size_t i = 0; i < MIN(field->num_children, array->num_children); i++)
        col_measure(&field->children[i], &array->children[i]);
}

void col_end_measuring(col_field *field) {
    col_values *values = &field->values;
    values->measured |= values->wanted == COL_WANTS_DIGITS || (values->wanted && !values->any);
    values->wanted = COL_WANTS_NOTHING;
    for (size_t i = 0; i < field->num_children; i++) col_end_measuring(&field->children[i]);
}
