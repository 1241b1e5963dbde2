#include "column/cast/misfits.h"

#include "column/cast/convert.h"

static parka_status try_range(const col_array *array, size_t first, size_t count, const col_field *to, bool *out_fits,
                              parka_error *err) {
    col_array copy;
    TRY(col_init(col_mem(array), array->field, &copy, err));
    parka_status rc = col_append_range(&copy, array, first, count, err);
    if (!rc) rc = col_cast(&copy, to, COL_CAST_STORED, NULL, err);
    col_clear(&copy);

    *out_fits = rc != PARKA_BAD_INPUT;
    return *out_fits ? rc : PARKA_OK;
}

static parka_status null_in_leaf(col_array *array, const col_field *to, parka_error *err) {
    bool fits;
    if (col_same_type(array->field, to) || !col_can_convert(array->field, to, COL_CAST_STORED)) return PARKA_OK;
    TRY(try_range(array, 0, array->length, to, &fits, err));
    if (fits) return PARKA_OK;

    col_array kept;
    parka_status rc = PARKA_OK;
    TRY(col_init(col_mem(array), array->field, &kept, err));
    for (size_t row = 0; !rc && row < array->length; row++) {
        rc = try_range(array, row, 1, to, &fits, err);
        if (!rc) rc = fits ? col_append_range(&kept, array, row, 1, err) : col_append_nulls(&kept, 1, err);
    }

    col_clear(rc ? &kept : array);
    if (!rc) *array = col_move(&kept);
    return rc;
}

parka_status col_null_misfits(col_array *array, const col_field *to, parka_error *err) {
    if (!col_is_nested(array->field) && !col_is_nested(to)) return null_in_leaf(array, to, err);
    if (array->field->kind != to->kind) return PARKA_OK;
    if (to->kind == COL_LIST) return col_null_misfits(array->children, col_item(to), err);
    if (to->kind == COL_MAP) return col_null_misfits(&array->children->children[1], col_item(to), err);

    for (size_t i = 0; i < to->num_children; i++) {
        size_t source = col_matching_member(to, i, array->field);
        if (source != COL_ABSENT) TRY(col_null_misfits(&array->children[source], &to->children[i], err));
    }
    return PARKA_OK;
}

parka_status col_null_unwanted(col_array *array, const col_field *to, const col_set *wanted, size_t first,
                               parka_error *err) {
    for (size_t i = 0; array->field->kind == COL_STRUCT && i < to->num_children; i++) {
        size_t source = col_matching_member(to, i, array->field);
        if (source == COL_ABSENT || col_same_type(array->children[source].field, &to->children[i])) continue;
        if (col_set_has(wanted, first + i) || to->children[i].in_key) continue;

        col_reset(&array->children[source]);
        TRY(col_append_nulls(&array->children[source], array->length, err));
    }
    return PARKA_OK;
}
