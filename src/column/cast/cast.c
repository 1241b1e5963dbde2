/* Walks nested types for a cast; convert.c changes the values at the leaves. */
#include "column/cast/convert.h"
#include "column/vector.h"

size_t col_matching_member(const col_field *parent, size_t child, const col_field *other) {
    const char *name = parent->children[child].name;
    if (child < other->num_children && !strcmp(name, other->children[child].name)) return child;
    size_t found = col_field_find(other, name);
    return found != COL_ABSENT && col_field_find(parent, other->children[found].name) == child ? found : COL_ABSENT;
}

/* Elements, entries, keys and values go by position, since formats disagree on their names. */
static size_t source_of(const col_field *to, size_t child, const col_field *from, bool is_entry) {
    return is_entry || to->kind != COL_STRUCT ? child : col_matching_member(to, child, from);
}

/* `values` may be NULL, where only types are compared. */
static bool is_all_null(const col_field *field, const col_array *values) {
    return field->kind == COL_NULL || (values && values->null_count == values->length);
}

static const col_array *child_of(const col_array *values, size_t child) {
    return values ? &values->children[child] : NULL;
}

static parka_status check(const col_field *from, const col_array *values, const col_field *to, col_cast_mode mode,
                          bool is_entry, const col_path *path, parka_error *err);

/* Data frames hold a map as a struct with a member for each key, or as a list of its entries. */
static bool stands_for_map(const col_field *from, const col_field *to, col_cast_mode mode) {
    if (mode == COL_CAST_STORED || to->kind != COL_MAP) return false;
    if (from->kind != COL_LIST) return from->kind == COL_STRUCT;
    const col_field *entry = from->children;
    return entry->kind == COL_NULL || (entry->kind == COL_STRUCT && entry->num_children == 2 &&
                                       col_field_find(entry, "key") == 0 && col_field_find(entry, "value") == 1);
}

static bool key_becomes_text(const col_field *from, const col_field *to, col_cast_mode mode) {
    bool has_text = from->kind == COL_NULL || (col_is_bytes(from) && !from->uuid);
    return mode != COL_CAST_STORED && to->kind == COL_STRING && !has_text && !col_is_nested(from);
}

static parka_status check_members_as_values(const col_field *from, const col_array *values, const col_field *map,
                                            col_cast_mode mode, const col_path *path, parka_error *err) {
    for (size_t i = 0; i < from->num_children; i++) {
        col_path inner = col_path_into(path, from, i);
        TRY(check(&from->children[i], child_of(values, i), &map->children->children[1], mode, false, &inner, err));
    }
    return PARKA_OK;
}

static parka_status check(const col_field *from, const col_array *values, const col_field *to, col_cast_mode mode,
                          bool is_entry, const col_path *path, parka_error *err) {
    if (is_all_null(from, values) || (mode != COL_CAST_STORED && vector_can_take(from, to))) return PARKA_OK;
    bool becomes_map = stands_for_map(from, to, mode);
    if (becomes_map && from->kind == COL_STRUCT) return check_members_as_values(from, values, to, mode, path, err);
    if (col_is_nested(from) ? from->kind != to->kind && !becomes_map : !col_can_convert(from, to, mode)) {
        char have[COL_TYPE_TEXT_SIZE], want[COL_TYPE_TEXT_SIZE];
        bool zones = from->kind == COL_TIMESTAMP && to->kind == COL_TIMESTAMP;
        return err_column(err, PARKA_SCHEMA_MISMATCH, path, "is %s, which cannot become %s%s",
                          col_type_text(from, have), col_type_text(to, want),
                          zones ? ": one has a time zone and the other has none" : "");
    }
    for (size_t i = 0; i < to->num_children; i++) {
        col_path inner = col_path_into(path, to, i);
        size_t source = source_of(to, i, from, is_entry);
        if (is_entry && i == 0 && key_becomes_text(from->children, to->children, mode)) continue;
        if (source != COL_ABSENT)
            TRY(check(&from->children[source], child_of(values, source), &to->children[i], mode, to->kind == COL_MAP,
                      &inner, err));
        else if (mode == COL_CAST_INPUT)
            return err_column(err, PARKA_SCHEMA_MISMATCH, &inner, "is missing from the input%s",
                              to->children[i].nullable
                                  ? "; to store null in it, set hoodie.write.set.null.for.missing.columns=true"
                                  : "");
    }
    for (size_t i = 0; mode != COL_CAST_STORED && i < from->num_children; i++) {
        col_path inner = col_path_into(path, from, i);
        if (from->children[i].kind != COL_NULL && source_of(from, i, to, is_entry) == COL_ABSENT)
            return err_column(err, PARKA_SCHEMA_MISMATCH, &inner, "is not in the table");
    }
    return PARKA_OK;
}

parka_status col_cast_check(const col_field *from, const col_field *to, col_cast_mode mode, parka_error *err) {
    return check(from, NULL, to, mode, false, &(col_path){.name = to->name}, err);
}

static parka_status make_nulls(mem_pool *mem, const col_field *field, size_t count, col_array *out, parka_error *err) {
    TRY(col_init(mem, field, out, err));
    return col_append_nulls(out, count, err);
}

/* Puts the members in the order of `to`, drops those that it lacks, and fills the rest with nulls. */
static parka_status arrange_members(col_array *array, const col_field *to, parka_error *err) {
    bool arranged = array->num_children == to->num_children;
    for (size_t i = 0; arranged && i < to->num_children; i++) arranged = col_matching_member(to, i, array->field) == i;
    if (arranged) return PARKA_OK;

    col_array result = {0};
    parka_status rc = PARKA_OK;
    TRY_DONE(col_init(col_mem(array), to, &result, err));
    for (size_t i = 0; i < to->num_children; i++) {
        size_t source = col_matching_member(to, i, array->field);
        if (source == COL_ABSENT) {
            TRY_DONE(col_append_nulls(&result.children[i], array->length, err));
        } else {
            col_clear(&result.children[i]);
            result.children[i] = col_move(&array->children[source]);
        }
    }
    TRY_DONE(col_commit_rows(&result, array->length, array->null_count ? array->valid.data : NULL, err));
    col_clear(array);
    *array = col_move(&result);
done:
    col_clear(&result);
    return rc;
}

static parka_status refuse_nulls(const col_array *parent, const col_array *child, const col_path *path, size_t *bad_row,
                                 parka_error *err) {
    bool member = parent->field->kind == COL_STRUCT;
    if (child->field->nullable || child->null_count == (member ? parent->null_count : 0)) return PARKA_OK;
    for (size_t row = 0; row < child->length; row++) {
        if (!col_is_null(child, row) || (member && col_is_null(parent, row))) continue;
        *bad_row = row;
        return err_column(err, PARKA_BAD_INPUT, path, "has a null, but is not nullable");
    }
    return PARKA_OK;
}

static size_t row_holding(const col_array *list, size_t element) {
    size_t row = 0;
    while (row + 1 < list->length && (size_t)col_offsets(list)[row + 1] <= element) row++;
    return row;
}

static parka_status cast(col_array *array, const col_field *to, col_cast_mode mode, bool is_entry, const col_path *path,
                         size_t *bad_row, parka_error *err);

static parka_status append_members_as_entries(const col_array *from, size_t row, col_array *map, parka_error *err) {
    col_array *entries = map->children;
    for (size_t i = 0; i < from->num_children; i++) {
        if (col_is_null(&from->children[i], row)) continue;
        TRY(col_append_value(&entries->children[0], span_of_text(from->field->children[i].name), err));
        TRY(col_append_range(&entries->children[1], &from->children[i], row, 1, err));
        TRY(col_append_nested(entries, err));
    }
    return col_append_nested(map, err);
}

/* The struct has the keys of all rows, so a null member is a key that its row lacks. */
static parka_status cast_struct_to_map(col_array *array, const col_field *to, col_cast_mode mode, const col_path *path,
                                       size_t *bad_row, parka_error *err) {
    for (size_t i = 0; i < array->num_children; i++) {
        col_path inner = col_path_into(path, array->field, i);
        TRY(cast(&array->children[i], &to->children->children[1], mode, false, &inner, bad_row, err));
    }

    col_array map;
    TRY(col_init(col_mem(array), to, &map, err));
    parka_status rc = PARKA_OK;
    for (size_t row = 0; !rc && row < array->length; row++)
        rc =
            col_is_null(array, row) ? col_append_nulls(&map, 1, err) : append_members_as_entries(array, row, &map, err);
    col_clear(rc ? &map : array);
    if (!rc) *array = map;
    return rc;
}

static parka_status cast(col_array *array, const col_field *to, col_cast_mode mode, bool is_entry, const col_path *path,
                         size_t *bad_row, parka_error *err) {
    if (array->field->kind == COL_NULL || (is_all_null(array->field, array) && !col_same_type(array->field, to))) {
        col_array nulls = {0};
        parka_status rc = make_nulls(col_mem(array), to, array->length, &nulls, err);
        col_clear(rc ? &nulls : array);
        if (!rc) *array = nulls;
        return rc;
    }
    if (vector_can_take(array->field, to)) return vector_from_lists(array, to, path, bad_row, err);
    if (!col_is_nested(to)) return col_convert(array, to, mode, path, bad_row, err);
    if (to->kind == COL_MAP && array->field->kind == COL_STRUCT)
        return cast_struct_to_map(array, to, mode, path, bad_row, err);
    if (is_entry && key_becomes_text(array->children->field, to->children, mode))
        TRY(col_convert_key(array->children, to->children, err));
    if (to->kind == COL_STRUCT && !is_entry) TRY(arrange_members(array, to, err));
    for (size_t i = 0; i < to->num_children; i++) {
        col_path inner = col_path_into(path, to, i);
        col_array *child = &array->children[i];
        parka_status rc = cast(child, &to->children[i], mode, to->kind == COL_MAP, &inner, bad_row, err);
        if (!rc && mode != COL_CAST_STORED) rc = refuse_nulls(array, child, &inner, bad_row, err);
        if (rc == PARKA_BAD_INPUT && col_is_repeated(to)) *bad_row = row_holding(array, *bad_row);
        TRY(rc);
    }
    array->field = to;
    return PARKA_OK;
}

parka_status col_cast(col_array *array, const col_field *to, col_cast_mode mode, size_t *bad_row, parka_error *err) {
    size_t row = 0;
    TRY(check(array->field, array, to, mode, false, &(col_path){.name = to->name}, err));
    parka_status rc = cast(array, to, mode, false, &(col_path){.name = to->name}, &row, err);
    if (rc == PARKA_BAD_INPUT && bad_row) *bad_row = row;
    return rc;
}
