#include "service/columns/constrained.h"

#include "table/constraints.h"
#include "table/schema/origin.h"

/* NULL if the column, or a struct that it lies in, was renamed or dropped. */
static const col_field *find_under_same_name(const check_column *column, const col_field *before,
                                             const col_field *after) {
    for (size_t i = 0; i < column->depth; i++) {
        size_t place = col_field_find(after, before->children[column->path[i]].name);
        if (place == COL_ABSENT || origin_find(before, &after->children[place]) != column->path[i]) return NULL;
        before = &before->children[column->path[i]];
        after = &after->children[place];
    }
    return after;
}

static bool keeps_values(const col_field *before, const col_field *after) {
    return before->kind == after->kind || (before->kind == COL_INT32 && after->kind == COL_INT64);
}

static parka_status check_one(const tbl_constraint *constraint, bool reads_values, const col_field *before,
                              const col_field *after, parka_error *err) {
    size_t count;
    const check_column *columns = check_named_columns(constraint->condition, &count);
    for (size_t i = 0; i < count; i++) {
        const col_field *now = find_under_same_name(&columns[i], before, after);
        if (now && (!reads_values || keeps_values(columns[i].field, now))) continue;
        return err_set(err, PARKA_BAD_INPUT, "the column '%s' cannot be %s while the table has %s; drop that first",
                       columns[i].field->name, now ? "given that type" : "renamed or dropped", constraint->label);
    }
    return PARKA_OK;
}

parka_status columns_check_constraints(const tbl_config *config, const col_field *before, const col_field *after,
                                       arena *a, parka_error *err) {
    for (const parka_option *each = config->props.at; each < config->props.at + config->props.count; each++) {
        if (!constraint_is_property(each->key)) continue;
        properties one = {.a = a};
        tbl_constraints bound;
        props_set(&one, each->key, each->value);
        TRY(props_status(&one, err));

        /* One that another engine's change has broken must not stand in the way of mending that. */
        parka_status rc = constraints_bind(&one, before, a, &bound, NULL);
        if (rc == PARKA_NO_MEMORY) return err_memory(err);
        if (!rc) TRY(check_one(bound.at, text_starts(each->key, CONSTRAINT_PREFIX), before, after, err));
    }
    return PARKA_OK;
}
