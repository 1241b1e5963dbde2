#include "table/schema/retyped.h"

/* Whether Hudi's own promotions would not have gone from one to the other. */
static bool was_retyped(const col_field *before, const col_field *after) {
    if (before->kind != after->kind) return before->untyped || before->kind == COL_INT64 || before->kind == COL_DOUBLE;
    for (size_t i = 0; i < MIN(before->num_children, after->num_children); i++) {
        if (was_retyped(&before->children[i], &after->children[i])) return true;
    }
    return false;
}

static bool changes_a_scale(const col_field *before, const col_field *after) {
    if (before->untyped) return false;
    if (after->kind == COL_DECIMAL) return before->kind != COL_DECIMAL || before->scale != after->scale;
    for (size_t i = 0; i < MIN(before->num_children, after->num_children); i++) {
        if (changes_a_scale(&before->children[i], &after->children[i])) return true;
    }
    return false;
}

bool schema_old_files_mislead_spark(const tbl_config *config, const col_field *before, const col_field *after) {
    bool has_statistics = strstr(text_or(props_get(&config->props, "hoodie.table.metadata.partitions"), ""), "_stats");
    for (size_t i = 0; i < before->num_children; i++) {
        const col_field *column = &before->children[i];
        bool is_in_place = i < after->num_children && !strcmp(column->name, after->children[i].name);
        size_t place = is_in_place ? i : col_field_find(after, column->name);

        /* Files lack a column that is untyped, but they do have a member or an item that is. */
        if (place == COL_ABSENT || column->untyped) continue;
        if (col_is_nested(column) && was_retyped(column, &after->children[place])) return true;
        if (has_statistics && changes_a_scale(column, &after->children[place])) return true;
    }
    return false;
}
