#include "table/schema/promotion.h"

#define KIND(name) (1U << COL_##name)
#define INT32_DIGITS 10
#define INT64_DIGITS 19

static const struct {
    unsigned kinds;
    const char *text;
} targets[COL_STRUCT + 1] = {
    [COL_INT32] = {KIND(INT64) | KIND(FLOAT) | KIND(DOUBLE) | KIND(DECIMAL) | KIND(STRING),
                   "int64, float, double, a decimal or string"},
    [COL_INT64] = {KIND(FLOAT) | KIND(DOUBLE) | KIND(DECIMAL) | KIND(STRING), "float, double, a decimal or string"},
    [COL_FLOAT] = {KIND(DOUBLE) | KIND(DECIMAL) | KIND(STRING), "double, a decimal or string"},
    [COL_DOUBLE] = {KIND(DECIMAL) | KIND(STRING), "a decimal or string"},
    [COL_DECIMAL] = {KIND(DECIMAL) | KIND(STRING), "a decimal with no fewer digits on either side, or string"},
    [COL_DATE] = {KIND(STRING), "string"},
    [COL_BINARY] = {KIND(STRING), "string"},
    [COL_STRING] = {KIND(DATE) | KIND(DECIMAL) | KIND(BINARY), "date, a decimal or binary"},
};

/* Hudi knows these as a long, a string or bytes, and would convert them as such. */
static bool is_special(const col_field *field) { return field->duration || field->uuid || field->avro_logical_type; }

static int32_t whole_digits(const col_field *field) {
    if (field->kind == COL_DECIMAL) return field->precision - field->scale;
    return field->kind == COL_INT32 ? INT32_DIGITS : INT64_DIGITS;
}

static bool is_exact_number(const col_field *field) {
    return field->kind == COL_INT32 || field->kind == COL_INT64 || field->kind == COL_DECIMAL;
}

bool promotion_is_allowed(const col_field *from, const col_field *to) {
    if (is_special(from) || is_special(to) || !(targets[from->kind].kinds >> to->kind & 1)) return false;
    if (from->kind != COL_DECIMAL || to->kind != COL_DECIMAL) return true;
    return to->scale >= from->scale && whole_digits(to) >= whole_digits(from);
}

bool promotion_is_widening(const col_field *from, const col_field *to) {
    if (!promotion_is_allowed(from, to)) return false;
    if (from->kind == COL_DECIMAL) return to->kind == COL_DECIMAL && to->scale == from->scale;
    if (from->kind == COL_INT32) return to->kind == COL_INT64 || to->kind == COL_DOUBLE;
    return from->kind == COL_FLOAT && to->kind == COL_DOUBLE;
}

bool promotion_may_fail(const col_field *from, const col_field *to) {
    if (to->kind == COL_DECIMAL) return !is_exact_number(from) || whole_digits(to) < whole_digits(from);
    return to->kind == COL_DATE || from->kind == COL_BINARY;
}

/* Hudi widens a float by way of its text, so the double prints as the float did. */
static bool keeps_value(const col_field *from, const col_field *to) {
    if (is_exact_number(from) && is_exact_number(to)) return true;
    return to->kind == COL_DOUBLE && (from->kind == COL_INT32 || from->kind == COL_FLOAT);
}

static bool keeps_text(const col_field *from, const col_field *to) {
    if (from->kind == COL_FLOAT) return to->kind == COL_DOUBLE;
    int32_t from_scale = from->kind == COL_DECIMAL ? from->scale : 0;
    return is_exact_number(from) && is_exact_number(to) && from_scale == (to->kind == COL_DECIMAL ? to->scale : 0);
}

bool promotion_may_skip(const col_field *first, const col_field *middle, const col_field *last) {
    if (col_same_type(first, middle)) return true;
    if (col_same_type(first, last)) /* There and back again. */
        return first->kind == COL_DATE || first->kind == COL_BINARY || middle->kind == COL_BINARY ||
               (first->kind == COL_DECIMAL && middle->kind == COL_STRING);
    if (!promotion_is_allowed(first, last)) return false;

    /* More digits before the point do not change the rounding. */
    if (middle->kind == COL_DECIMAL && last->kind == COL_DECIMAL && middle->scale == last->scale) return true;

    /* A number becomes a decimal by way of its text in any case. */
    if (middle->kind == COL_STRING) return last->kind == COL_DECIMAL;
    return last->kind == COL_STRING ? keeps_text(first, middle) : keeps_value(first, middle);
}

const char *promotion_choices(const col_field *from) { return is_special(from) ? NULL : targets[from->kind].text; }
