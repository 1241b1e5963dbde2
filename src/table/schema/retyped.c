#include "table/schema/retyped.h"

/* Whether Hudi's own promotions would not have gone from one to the other. */
static bool was_retyped(const col_field *before, const col_field *after) {
    if (before->kind != after->kind) return before->untyped || before->kind == COL_INT64 || before->kind == COL_DOUBLE;
    for (size_t i = 0; i < MIN(before->num_children, after->num_children); i++) {
        if (was_retyped(&before->children[i], &after->children[i])) return true;
    }
    return false;
}

/* Files lack a column that is untyped, but they do have a member or an item that is. */
bool schema_retypes_nested(const col_field *before, const col_field *after) {
    for (size_t i = 0; i < MIN(before->num_children, after->num_children); i++) {
        const col_field *column = &before->children[i];
        if (col_is_nested(column) && !column->untyped && was_retyped(column, &after->children[i])) return true;
    }
    return false;
}
