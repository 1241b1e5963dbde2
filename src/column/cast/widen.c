/* The types that a table takes from its input, at first and as it grows. */
#include "column/cast/convert.h"
#include "column/cast/measure.h"
#include "column/decimal.h"
#include "column/text/forms.h"

#define DECIMAL_MAX_BYTES 16

static parka_status fit_for_table(col_field *field, const col_path *path, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    field->untyped = field->kind == COL_NULL || (field->inferred && !col_is_nested(field) && col_has_no_values(field));
    field->values = (col_values){0};
    if (col_has_form(field, FORM_POINT)) field->text_form = NULL;
    field->nullable |= field->untyped;
    field->inferred |= field->untyped;
    if (field->kind == COL_NULL) field->kind = COL_STRING;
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

static void widen_decimal_for(col_field *field, const col_values *values) {
    widen_decimal(field, &(col_field){.precision = values->whole_digits + values->scale, .scale = values->scale});
}

/* Hudi promotes a long to a double, and either to a decimal, but rounds what does not fit. */
static void widen_inferred(col_field *field, const col_values *incoming) {
    if (col_holds(field, incoming)) return;
    if (field->kind == COL_DECIMAL) {
        if (!incoming->not_finite) widen_decimal_for(field, incoming);
        return;
    }
    if (field->kind == COL_INT32 && col_holds(&(col_field){.kind = COL_INT64}, incoming)) {
        field->kind = COL_INT64;
        return;
    }
    if (!field->values.measured) {
        field->values.wanted = COL_WANTS_DIGITS;
        return;
    }

    col_values all = field->values;
    col_values_add(&all, incoming);
    if (!all.past_double) {
        field->kind = COL_DOUBLE;
    } else if (!all.not_finite && all.whole_digits + all.scale <= DECIMAL_MAX_DIGITS) {
        field->kind = COL_DECIMAL;
        field->precision = all.whole_digits + all.scale;
        field->scale = all.scale;
    }
}

static void widen_number(col_field *field, const col_field *incoming) {
    col_kind have = field->kind, want = incoming->kind;
    if (field->duration || incoming->duration) return;
    if ((have == COL_INT32 && want == COL_INT64) || ((have == COL_INT32 || have == COL_FLOAT) && want == COL_DOUBLE))
        field->kind = want;
    if (have == COL_DECIMAL && want == COL_DECIMAL) widen_decimal(field, incoming);

    bool is_number = want >= COL_INT32 && want <= COL_DECIMAL;
    if (is_number && field->inferred && col_may_widen(field) && incoming->values.measured)
        widen_inferred(field, &incoming->values);
}

static parka_status take_first_type(arena *a, col_field *field, const col_field *incoming, const col_path *path,
                                    parka_error *err) {
    col_field typed;
    TRY(col_field_copy(a, incoming, &typed, err));
    TRY(fit_for_table(&typed, path, err));
    typed.name = field->name;
    typed.original_name = field->original_name;
    typed.avro_default = field->avro_default;
    typed.avro_field_attributes = field->avro_field_attributes;
    typed.from_avro = field->from_avro;
    typed.nullable = true;
    *field = typed;
    return PARKA_OK;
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

    bool is_declared = !incoming->inferred && want != COL_NULL && !incoming->untyped;
    if (field->untyped && (is_declared || !col_has_no_values(incoming)))
        return take_first_type(a, field, incoming, path, err);
    if (!col_is_nested(field) && !col_has_no_values(incoming)) widen_number(field, incoming);
    col_add_form(field, incoming);
    if (have != want) return PARKA_OK;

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
