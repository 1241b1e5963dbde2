#include "service/columns/rules.h"

#include "column/batch.h"
#include "column/path.h"
#include "table/schema/origin.h"
#include "table/schema/promotion.h"

#define MOST_USES 5

/* Columns that the table's properties name. */
typedef struct {
    text_list paths;
    const char *role;
    bool may_become_long; /* An int, whose text stays the same. */
} column_use;

typedef struct {
    const col_field *before;
    column_use uses[MOST_USES];
    columns_difference found;
} comparison;

static bool holds(const col_field *field, const col_field *inner) {
    for (size_t i = 0; i < field->num_children; i++) {
        if (holds(&field->children[i], inner)) return true;
    }
    return field == inner;
}

/* The use of the field, or of one under it; or NULL. */
static const column_use *use_of(const comparison *c, const col_field *field) {
    for (const column_use *use = c->uses; use < c->uses + MOST_USES; use++) {
        for (size_t i = 0; i < use->paths.count; i++) {
            if (holds(field, col_field_at_path(c->before, use->paths.at[i], NULL))) return use;
        }
    }
    return NULL;
}

static parka_status check_is_free(const comparison *c, const col_field *field, const char *verb, const col_path *path,
                                  parka_error *err) {
    const column_use *use = use_of(c, field);
    if (!use) return PARKA_OK;
    return err_column(err, PARKA_UNSUPPORTED, path, "cannot be %s, since it %s %s", verb,
                      col_is_nested(field) ? "holds" : "is", use->role);
}

static parka_status check_may_retype(const comparison *c, const col_field *before, const col_field *after,
                                     const col_path *path, parka_error *err) {
    bool becomes_long = before->kind == COL_INT32 && after->kind == COL_INT64;
    for (const column_use *use = c->uses; use < c->uses + MOST_USES; use++) {
        for (size_t i = 0; !(becomes_long && use->may_become_long) && i < use->paths.count; i++) {
            if (col_field_at_path(c->before, use->paths.at[i], NULL) != before) continue;
            return err_column(err, PARKA_UNSUPPORTED, path, "cannot change its type%s, since it is %s",
                              use->may_become_long ? " except from int32 to int64" : "", use->role);
        }
    }
    return PARKA_OK;
}

static parka_status compare_types(comparison *c, const col_field *before, const col_field *after, bool is_column,
                                  const col_path *path, parka_error *err) {
    bool is_same = col_same_type(before, after) && before->uuid == after->uuid && before->duration == after->duration;
    if (is_same) return PARKA_OK;
    TRY(check_may_retype(c, before, after, path, err));
    if (before->untyped && is_column) return PARKA_OK; /* No file has it. */

    char from[COL_TYPE_TEXT_SIZE], to[COL_TYPE_TEXT_SIZE];
    if (col_is_nested(before) || col_is_nested(after) || !promotion_is_allowed(before, after)) {
        const char *choices = promotion_choices(before);
        return err_column(err, PARKA_SCHEMA_MISMATCH, path, "is %s, which cannot become %s; %s%s",
                          col_type_text(before, from), col_type_text(after, to),
                          choices ? "it can become " : "Hudi lets that type become no other", text_or(choices, ""));
    }

    /* Without a history Spark refuses a file in which a nested type is another than the table's. */
    c->found.retypes = true;
    c->found.needs_history |= !is_column || !promotion_is_widening(before, after);
    return PARKA_OK;
}

static parka_status compare_members(comparison *c, const col_field *before, const col_field *after,
                                    const col_path *path, parka_error *err);

static parka_status compare_fields(comparison *c, const col_field *before, const col_field *after, bool is_column,
                                   const col_path *path, parka_error *err) {
    if (before->kind != after->kind || !col_is_nested(before))
        return compare_types(c, before, after, is_column, path, err);
    if (before->kind == COL_STRUCT) return compare_members(c, before, after, path, err);
    col_path inner = {path, before->kind == COL_LIST ? "element" : "value"};
    return compare_fields(c, col_item(before), col_item(after), false, &inner, err);
}

static const col_field *successor_of(const col_field *before, size_t at, const col_field *after) {
    for (size_t i = 0; i < after->num_children; i++) {
        const col_field *member = &after->children[(at + i) % after->num_children];
        if (origin_find(before, member) == at) return member;
    }
    return NULL;
}

static parka_status compare_members(comparison *c, const col_field *before, const col_field *after,
                                    const col_path *path, parka_error *err) {
    /* Such a type prescribes its members. */
    if (before->avro_logical_type && !col_same_type(before, after))
        return err_column(err, PARKA_UNSUPPORTED, path, "is a %s, whose members cannot change",
                          before->avro_logical_type);

    for (size_t i = 0; i < before->num_children; i++) {
        const col_field *old = &before->children[i], *now = successor_of(before, i, after);
        col_path inner = {path, old->name};
        if (!now || strcmp(old->name, now->name) != 0) {
            TRY(check_is_free(c, old, now ? "renamed" : "dropped", &inner, err));
            c->found.needs_history = true;
        }
        if (now) TRY(compare_fields(c, old, now, before == c->before, &inner, err));
    }
    return PARKA_OK;
}

parka_status columns_compare(const tbl_config *config, const col_field *before, const col_field *after,
                             columns_difference *out, parka_error *err) {
    const char *flag = DELETED_FLAG, *marked = config->delete_field;
    comparison c = {before,
                    {{config->key_fields, "part of the record key", true},
                     {config->partition_fields, "a partition column", true},
                     {config->ordering_fields, "an ordering column", false},
                     {{marked ? 1 : 0, &marked}, "the column that marks deletes", false},
                     {{1, &flag}, "the column that marks deletes", false}},
                    {0}};
    TRY(compare_members(&c, before, after, &(col_path){0}, err));
    *out = c.found;
    return PARKA_OK;
}
