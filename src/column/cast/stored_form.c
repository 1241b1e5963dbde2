/* Converts the types that only input has, such as nanoseconds, to the forms that a table stores. */
#include "column/cast/cast.h"
#include "util/text.h"

#define NANOS_PER_MICRO 1000

static bool has_unit(const col_field *field) {
    return field->kind == COL_TIMESTAMP || field->kind == COL_TIME || field->duration;
}

void col_choose_stored_form(col_field *field) {
    if (has_unit(field)) field->unit = COL_MICROS;
    if (field->uuid || (field->kind == COL_STRING && text_equal(field->avro_logical_type, "uuid"))) {
        field->uuid = true;
        field->kind = COL_STRING;
        field->width = 0;
        field->avro_name = field->avro_logical_type = field->avro_type_attributes = NULL;
    }

    col_field *key = field->kind == COL_MAP ? field->children->children : NULL;
    bool is_plain_key = key && !col_is_nested(key) && (key->kind != COL_STRING || key->uuid);
    if (is_plain_key) *key = (col_field){.name = key->name, .kind = COL_STRING};
}

static size_t cut_values(col_array *array) {
    int64_t *values = COL_VALUES(array, int64_t);
    size_t count = 0;
    for (size_t row = 0; row < array->length; row++) {
        /* A time keeps the digits that it prints with, which before 1970 means rounding down. */
        int64_t rest = values[row] % NANOS_PER_MICRO;
        if (rest < 0 && !array->field->duration && values[row] >= INT64_MIN + NANOS_PER_MICRO) rest += NANOS_PER_MICRO;
        values[row] -= rest;
        count += rest != 0;
    }
    return count;
}

size_t col_cut_nanoseconds(col_array *array, const col_field *to, const col_field *const *exact, size_t num_exact) {
    const col_field *from = array->field;
    for (size_t i = 0; i < num_exact; i++) {
        if (exact[i] == to) return 0;
    }
    if (has_unit(from)) return from->unit == COL_NANOS && has_unit(to) && to->unit != COL_NANOS ? cut_values(array) : 0;

    size_t count = 0;
    if (to->kind == COL_MAP && from->kind == COL_STRUCT) {
        for (size_t i = 0; i < array->num_children; i++)
            count += col_cut_nanoseconds(&array->children[i], &to->children->children[1], NULL, 0);
    } else if (to->kind == COL_MAP && col_is_repeated(from) && from->children->num_children == 2) {
        count = col_cut_nanoseconds(&array->children->children[1], &to->children->children[1], NULL, 0);
    } else if (to->kind == from->kind) {
        for (size_t i = 0; i < to->num_children; i++) {
            size_t source = to->kind == COL_STRUCT ? col_matching_member(to, i, from) : i;
            if (source != COL_ABSENT)
                count += col_cut_nanoseconds(&array->children[source], &to->children[i], exact, num_exact);
        }
    }
    return count;
}
