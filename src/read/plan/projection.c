/* Works out a query's columns, and where its filter applies. */
#include "column/names.h"
#include "read/plan/plan.h"
#include "util/message/nearest.h"

static const char *const cdc_names[CDC_COLUMNS] = {"op", "ts_ms", "before", "after"};

static parka_status refuse_column(const col_field *schema, const char *name, parka_error *err) {
    text_nearest nearest = {.typed = name};
    for (size_t i = 0; i < schema->num_children; i++) text_nearest_offer(&nearest, schema->children[i].name);
    return err_set(err, PARKA_BAD_INPUT, "there is no column '%s'; the nearest is '%s'", name,
                   text_or(nearest.name, ""));
}

/* Adds to `out` the columns of `schema` that `names` lists, or all the user's if it is NULL. A name that is in
 * `others` need not be a column. */
static parka_status choose_columns(const col_field *schema, const text_list *names, bool meta, text_list others,
                                   col_set *out, parka_error *err) {
    for (size_t i = 0; i < (meta ? META_COUNT : 0); i++) col_set_add(out, i);
    for (size_t i = META_COUNT; !names && i < schema->num_children; i++) col_set_add(out, i);
    for (size_t i = 0; names && i < names->count; i++) {
        size_t column = col_field_named(schema, names->at[i]);
        if (column == COL_ABSENT && !text_list_has(others, names->at[i]))
            return refuse_column(schema, names->at[i], err);
        col_set_add(out, column);
    }
    return PARKA_OK;
}

static void add_first(col_set *set, size_t count) {
    for (size_t i = 0; i < count; i++) col_set_add(set, i);
}

static parka_status shape_rows(read_plan *plan, const read_query *query, parka_error *err) {
    const col_field *full = &plan->schema.full;
    read_selection *selection = &plan->selection;
    TRY(choose_columns(&plan->schema.stored, query->columns, query->meta, (text_list){0}, &selection->columns, err));
    TRY(col_field_pick(&plan->a, full, &selection->columns, 0, &plan->shape.wide, err));
    add_first(&plan->shape.picked, selection->columns.count);
    if (!query->filter) return PARKA_OK;
    TRY(expr_parse(plan->a.mem, query->filter, full, &plan->shape.filter, err));
    selection->filter = plan->shape.filter;
    for (size_t i = 0; i < full->num_children; i++) {
        if (expr_uses(selection->filter, i)) col_set_add(&selection->filter_columns, i);
    }
    return PARKA_OK;
}

/* A filter that is applied late still prunes partitions, if it speaks only of the table's columns. */
static parka_status parse_for_pruning(read_plan *plan, const char *text, parka_error *err) {
    parka_status rc = expr_parse(plan->a.mem, text, &plan->schema.full, &plan->shape.filter, NULL);
    return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
}

/* An incremental query with deletes has one more column, the flag _hoodie_is_deleted. It comes last, and takes the
 * place of any stored column of that name. */
static parka_status shape_with_deletes(read_plan *plan, const read_query *query, parka_error *err) {
    const col_field *stored = &plan->schema.stored;
    const tbl_config *config = &plan->state->config;
    read_shape *shape = &plan->shape;
    col_set *columns = &plan->selection.columns, wanted;
    const char *flag = DELETED_FLAG;
    size_t stored_flag = col_field_find(stored, flag);

    TRY(col_set_init(&plan->a, stored->num_children, &wanted, err));
    TRY(choose_columns(stored, query->columns, query->meta, (text_list){1, &flag}, &wanted, err));
    for (size_t i = 0; i < wanted.count; i++)
        col_set_add(columns, wanted.at[i] == stored_flag ? COL_ABSENT : wanted.at[i]);
    add_first(&shape->picked, columns->count);

    /* The filter may name the flag, so it is applied late, and may need any column. */
    for (size_t i = 0; query->filter && i < stored->num_children; i++)
        col_set_add(columns, i == stored_flag ? COL_ABSENT : i);
    TRY(col_field_pick(&plan->a, stored, columns, 1, &shape->wide, err));
    for (size_t i = 0; i < columns->count; i++) shape->wide.children[i].nullable = true;
    shape->wide.children[shape->wide.num_children++] = (col_field){.name = flag, .kind = COL_BOOL};
    col_set_add(&shape->picked, columns->count);

    /* Of a removed row, only what identifies it is given. */
    col_set_add(&shape->removed, META_RECORD_KEY);
    col_set_add(&shape->removed, META_PARTITION);
    col_set_add_paths(&shape->removed, stored, config->key_fields);
    col_set_add_paths(&shape->removed, stored, config->partition_fields);
    return query->filter ? expr_parse(plan->a.mem, query->filter, &shape->wide, &shape->wide_filter, err) : PARKA_OK;
}

/* A filter may speak of the change (op = 'u' AND after.fare > 1), or of the table's columns, in either image. */
static parka_status parse_cdc_filter(read_plan *plan, const char *text, parka_error *err) {
    read_shape *shape = &plan->shape;
    parka_status rc = expr_parse(plan->a.mem, text, &shape->wide, &shape->wide_filter, err);
    if (rc != PARKA_BAD_INPUT) return rc;
    rc = expr_parse(plan->a.mem, text, &shape->wide.children[CDC_AFTER_IMAGE], &shape->image_filter, NULL);
    return rc == PARKA_NO_MEMORY ? err_memory(err) : rc;
}

/* A CDC query's columns may name those of a change (op, ts_ms, before, after), or else columns of the table, which
 * then make up the images. */
static parka_status shape_cdc(read_plan *plan, const read_query *query, parka_error *err) {
    read_shape *shape = &plan->shape;
    const col_field *stored = &plan->schema.stored;
    col_set *columns = &plan->selection.columns;
    text_list change_columns = {CDC_COLUMNS, (const char **)cdc_names};

    shape->wide = (col_field){.name = "", .kind = COL_STRUCT, .num_children = CDC_COLUMNS};
    TRY(ARENA_NEW(&plan->a, shape->wide.children, CDC_COLUMNS, err));
    for (size_t i = 0; i < CDC_COLUMNS; i++)
        shape->wide.children[i] = (col_field){.name = cdc_names[i], .kind = COL_STRING};

    bool only_change_columns = query->columns;
    for (size_t i = 0; query->columns && i < query->columns->count; i++)
        only_change_columns &= text_list_has(change_columns, query->columns->at[i]);
    for (size_t i = 0; only_change_columns && i < query->columns->count; i++)
        col_set_add(&shape->picked, col_field_named(&shape->wide, query->columns->at[i]));
    if (!only_change_columns) add_first(&shape->picked, CDC_COLUMNS);

    TRY(choose_columns(stored, only_change_columns ? NULL : query->columns, query->meta, change_columns, columns, err));
    add_first(&shape->image_picked, columns->count);
    if (query->filter) TRY(choose_columns(stored, NULL, false, change_columns, columns, err));

    for (size_t i = CDC_BEFORE_IMAGE; i < CDC_COLUMNS; i++) {
        col_field *image = &shape->wide.children[i];
        TRY(col_field_pick(&plan->a, stored, columns, 0, image, err));
        image->name = cdc_names[i];
        image->nullable = true;
        for (size_t member = 0; member < image->num_children; member++) image->children[member].nullable = true;
    }
    return query->filter ? parse_cdc_filter(plan, query->filter, err) : PARKA_OK;
}

parka_status plan_shape(read_plan *plan, const read_query *query, parka_error *err) {
    read_shape *shape = &plan->shape;
    col_set *sets[] = {&plan->selection.columns, &plan->selection.filter_columns, &shape->picked, &shape->image_picked,
                       &shape->removed};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        TRY(col_set_init(&plan->a, plan->schema.full.num_children, sets[i], err));

    if (query->kind == PARKA_CDC) TRY(shape_cdc(plan, query, err));
    else TRY(query->deletes ? shape_with_deletes(plan, query, err) : shape_rows(plan, query, err));
    if (shape->image_filter || (query->deletes && query->filter)) TRY(parse_for_pruning(plan, query->filter, err));

    TRY(col_field_pick(&plan->a, &shape->wide, &shape->picked, 0, &shape->schema, err));
    for (size_t i = 0; query->kind == PARKA_CDC && i < shape->picked.count; i++) {
        if (shape->picked.at[i] >= CDC_BEFORE_IMAGE) shape->schema.children[i].num_children = shape->image_picked.count;
    }
    return PARKA_OK;
}
