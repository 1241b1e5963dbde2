/* The types that a table takes from its input, at first and as it grows. */
#include "column/convert.h"
#include "column/decimal.h"

#define DECIMAL_MAX_BYTES 16

static parka_status fit_for_table(col_field *field, const col_path *path, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    if (field->kind == COL_NULL)
        return err_column(err, PARKA_BAD_INPUT, path,
                          "has only nulls, so its type is unknown; give it a type, or leave it out");
    if (field->kind == COL_STRUCT && !field->num_children)
        return err_column(err, PARKA_UNSUPPORTED, path, "is a struct with no members, which Parquet cannot hold");
    col_choose_stored_form(field);
    if (field->kind == COL_MAP && field->children->children->kind != COL_STRING)
        return err_column(err, PARKA_UNSUPPORTED, path,
                          "is a map with keys of %s, but Hudi's map keys are strings; make it a list of structs",
                          col_type_text(field->children->children, type));
    for (size_t i = 0; i < field->num_children; i++) {
        col_path inner = col_path_into(path, field, i);
        TRY(fit_for_table(&field->children[i], &inner, err));
    }
    return PARKA_OK;
}

parka_status col_field_for_table(arena *a, const col_field *field, col_field *out, parka_error *err) {
    TRY(col_field_copy(a, field, out, err));
    return fit_for_table(out, &(col_path){.name = out->name}, err);
}

static void widen_decimal(col_field *field, const col_field *incoming) {
    col_field wider = *field;
    wider.scale = MAX(field->scale, incoming->scale);
    wider.precision = MAX(field->precision - field->scale, incoming->precision - incoming->scale) + wider.scale;
    if (wider.precision == field->precision || wider.precision > DECIMAL_MAX_DIGITS) return;
    wider.width = 0;
    /* Hudi rescales an old value only if the size of its `fixed` changed, and else reads it with the point moved. */
    int32_t least = col_decimal_bytes(field) + (wider.scale != field->scale);
    if (least > MAX(DECIMAL_MAX_BYTES, col_decimal_bytes(field))) return;
    if (col_decimal_bytes(&wider) < least) wider.width = least;
    if (wider.avro_default && strcmp(wider.avro_default, "null") != 0) wider.avro_default = NULL;
    *field = wider;
}

static parka_status add_members(arena *a, col_field *field, const col_field *incoming, const col_path *path,
                                parka_error *err) {
    col_field *members;
    size_t count = field->num_children;
    TRY(ARENA_NEW(a, members, count + incoming->num_children, err));
    if (count) memcpy(members, field->children, count * sizeof *members);
    for (size_t i = 0; i < incoming->num_children; i++) {
        if (col_matching_member(incoming, i, field) != COL_ABSENT) continue;
        col_path inner = col_path_into(path, incoming, i);
        col_field *added = &members[count++];
        TRY(col_field_copy(a, &incoming->children[i], added, err));
        TRY(fit_for_table(added, &inner, err));
        added->nullable = true;
        added->avro_default = added->from_avro ? "null" : NULL;
    }
    field->children = members;
    field->num_children = count;
    return PARKA_OK;
}

static parka_status widen(arena *a, col_field *field, const col_field *incoming, bool is_entry, const col_path *path,
                          parka_error *err) {
    col_kind have = field->kind, want = incoming->kind;
    /* A logical type such as Hudi's blob or variant prescribes the members, and Spark refuses a table with others. */
    if (have == COL_STRUCT && field->avro_logical_type) return PARKA_OK;

    if ((have == COL_INT32 && want == COL_INT64 && !incoming->duration) ||
        ((have == COL_INT32 || have == COL_FLOAT) && want == COL_DOUBLE))
        field->kind = want;
    if (have != want) return PARKA_OK;
    if (have == COL_DECIMAL) widen_decimal(field, incoming);
    bool by_name = have == COL_STRUCT && !is_entry;
    for (size_t i = 0; i < field->num_children; i++) {
        col_path inner = col_path_into(path, field, i);
        size_t source = by_name ? col_matching_member(field, i, incoming) : i;
        if (source != COL_ABSENT)
            TRY(widen(a, &field->children[i], &incoming->children[source], have == COL_MAP, &inner, err));
    }
    return by_name ? add_members(a, field, incoming, path, err) : PARKA_OK;
}

parka_status col_field_widen(arena *a, const col_field *stored, const col_field *incoming, col_field *out,
                             parka_error *err) {
    TRY(col_field_copy(a, stored, out, err));
    return widen(a, out, incoming, false, &(col_path){.name = out->name}, err);
}
