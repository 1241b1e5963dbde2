/* The columns that an Avro schema describes. */
#include "column/decimal.h"
#include "format/avro/type.h"

static parka_status refuse_type(const avro_schema *type, const col_path *path, unsigned depth, parka_error *err) {
    const char *what = NULL;
    if (type->type == AVRO_UNION) what = "is a union of several types";
    else if (type->recursive) what = "has a recursive type";
    else if (type->column.precision > DECIMAL_MAX_DIGITS) what = "is a decimal of more than 38 digits";
    if (what) return err_column(err, PARKA_UNSUPPORTED, path, "%s, which parka cannot read", what);
    if (type->column.width > LIMIT_FIXED_BYTES)
        return err_column(err, PARKA_UNSUPPORTED, path, "is a fixed binary over the limit of %d bytes",
                          LIMIT_FIXED_BYTES);
    return depth > LIMIT_NESTING ? limit_refuse_nesting(err) : PARKA_OK;
}

static parka_status add_children(arena *a, col_field *field, size_t count, parka_error *err) {
    field->num_children = count;
    return ARENA_NEW(a, field->children, count, err);
}

static parka_status convert(arena *a, const avro_member *member, const col_path *parent, unsigned depth, col_field *out,
                            parka_error *err) {
    col_path path = {parent, member->name};
    avro_optional optional = avro_unwrap(member->type);
    const avro_schema *type = optional.value;
    TRY(refuse_type(type, &path, depth, err));
    col_field column = type->column;
    column.name = member->name;
    column.avro_default = member->default_json;
    column.avro_field_attributes = member->attributes;
    column.null_last = optional.null_branch == 1;
    column.nullable = optional.null_branch >= 0 || type->type == AVRO_NULL;
    TRY(col_field_copy(a, &column, out, err));
    if (!type->count) return PARKA_OK;

    TRY(add_children(a, out, type->count, err));
    if (type->type == AVRO_ARRAY)
        return convert(a, &(avro_member){.type = type->members->type, .name = "element"}, &path, depth + 1,
                       out->children, err);
    if (type->type == AVRO_MAP) {
        col_field *entry = out->children;
        *entry = (col_field){.name = "entries", .kind = COL_STRUCT};
        TRY(add_children(a, entry, 2, err));
        entry->children[0] = (col_field){.name = "key", .kind = COL_STRING};
        return convert(a, &(avro_member){.type = type->members->type, .name = "value"}, &path, depth + 2,
                       &entry->children[1], err);
    }
    for (size_t i = 0; i < type->count; i++) {
        TRY(convert(a, &type->members[i], &path, depth + 1, &out->children[i], err));
        out->children[i].from_avro = true;
        TRY(avro_marks_apply(a, &type->members[i].marks, &out->children[i], err));
    }
    return PARKA_OK;
}

parka_status avro_schema_to_field(arena *a, const avro_schema *schema, col_field *out, parka_error *err) {
    const avro_schema *record = avro_unwrap(schema).value;
    if (record->type != AVRO_RECORD) return err_set(err, PARKA_CORRUPT, "the Avro schema is not a record");
    if (record->leaves > LIMIT_COLUMNS) return limit_refuse_columns(err);
    return convert(a, &(avro_member){.type = record, .name = ""}, NULL, 0, out, err);
}

static bool describes(const avro_schema *schema, const col_field *field) {
    const avro_schema *type = avro_unwrap(schema).value;
    if (type->type == AVRO_UNION || type->column.kind != field->kind) return false;
    if (!col_is_nested(field)) return col_same_type(&type->column, field);
    if (field->kind == COL_MAP)
        return field->children->children[0].kind == COL_STRING &&
               describes(type->members->type, &field->children->children[1]);
    bool same = type->count == field->num_children;
    for (size_t i = 0; same && i < type->count; i++) same = describes(type->members[i].type, &field->children[i]);
    return same;
}

parka_status avro_check_column(const avro_schema *schema, const col_field *field, parka_error *err) {
    char type[COL_TYPE_TEXT_SIZE];
    if (describes(schema, field)) return PARKA_OK;
    return err_column(err, PARKA_SCHEMA_MISMATCH, &(col_path){.name = field->name},
                      "is %s, which is not its type in the Avro schema", col_type_text(field, type));
}
