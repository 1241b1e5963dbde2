#include "input/common_type.h"

#include "column/cast/cast.h"
#include "column/decimal.h"
#include "column/path.h"

static parka_status merge(arena *a, col_field *into, const col_field *other, const col_path *path, parka_error *err);

static parka_status merge_members(arena *a, col_field *into, const col_field *other, const col_path *path,
                                  parka_error *err) {
    for (size_t i = 0; i < into->num_children; i++) {
        col_path inner = col_path_into(path, into, i);
        size_t found = col_field_find(other, into->children[i].name);
        if (found == COL_ABSENT)
            return err_column(err, PARKA_BAD_INPUT, &inner, "is missing, but an earlier file has it");
        TRY(merge(a, &into->children[i], &other->children[found], &inner, err));
    }

    for (size_t i = 0; i < other->num_children; i++) {
        col_path inner = col_path_into(path, other, i);
        if (col_field_find(into, other->children[i].name) == COL_ABSENT)
            return err_column(err, PARKA_BAD_INPUT, &inner, "is not in the earlier files");
    }
    return PARKA_OK;
}

static bool is_plain_number(col_kind kind) { return kind >= COL_INT32 && kind <= COL_DOUBLE; }

static void widen_scalar(col_field *into, const col_field *other) {
    if (is_plain_number(into->kind) && is_plain_number(other->kind) && into->kind != other->kind)
        into->kind = MAX(into->kind, other->kind) == COL_INT64 ? COL_INT64 : COL_DOUBLE;
    if (into->kind != other->kind) return;
    into->unit = MAX(into->unit, other->unit);
    if (into->kind != COL_DECIMAL) return;

    /* A decimal keeps the most digits that either has on each side of the point. */
    int32_t whole_digits = MAX(into->precision - into->scale, other->precision - other->scale);
    into->scale = MAX(into->scale, other->scale);
    into->precision = MIN(whole_digits + into->scale, DECIMAL_MAX_DIGITS);
    into->width = 0;
}

static parka_status merge(arena *a, col_field *into, const col_field *other, const col_path *path, parka_error *err) {
    char here[COL_TYPE_TEXT_SIZE], earlier[COL_TYPE_TEXT_SIZE];

    const char *name = into->name, *original_name = into->original_name;
    bool nullable = into->nullable || other->nullable;
    if (into->kind == COL_NULL) TRY(col_field_copy(a, other, into, err));
    into->name = name;
    into->original_name = original_name;
    into->nullable = nullable;

    if (into->kind == other->kind && into->kind == COL_STRUCT) return merge_members(a, into, other, path, err);
    if (into->kind == other->kind && into->kind == COL_LIST)
        return merge(a, into->children, other->children, path, err);
    if (into->kind == other->kind && into->kind == COL_MAP) {
        TRY(merge(a, &into->children->children[0], &other->children->children[0], path, err));
        return merge(a, &into->children->children[1], &other->children->children[1], path, err);
    }

    if (col_same_type(into, other) && into->duration == other->duration) return PARKA_OK;
    widen_scalar(into, other);
    if (!col_cast_check(other, into, COL_CAST_INPUT, NULL)) return PARKA_OK;
    return err_column(err, PARKA_BAD_INPUT, path, "is of type %s, but of %s in an earlier file",
                      col_type_text(other, here), col_type_text(into, earlier));
}

parka_status common_type(arena *a, col_field *into, const col_field *other, parka_error *err) {
    return merge_members(a, into, other, &(col_path){0}, err);
}
