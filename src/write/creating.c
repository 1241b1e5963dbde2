#include "write/creating.h"

#include <strings.h>

#include "column/batch.h"
#include "column/decimal.h"
#include "column/names.h"
#include "table/config/options.h"
#include "table/create.h"

enum { MOST_LISTED_BYTES = 3000 };

bool creating_keeps(const col_field *column) {
    return strcasecmp(column->name, DELETED_FLAG) != 0 && !col_is_pandas_index(column->name);
}

parka_status table_layout_fields(const parka_table *table, const tbl_state *state, arena *a, layout_fields *out,
                                 parka_error *err) {
    if (state) {
        *out = (layout_fields){state->config.key_fields, state->config.partition_fields, state->config.ordering_fields};
        return PARKA_OK;
    }
    TRY(text_split(a, props_get(&table->options, PROP_KEY_FIELDS), &out->key, err));
    TRY(text_split(a, props_get(&table->options, PROP_PARTITION_FIELDS), &out->partition, err));
    return text_split(a, props_get(&table->options, PROP_ORDERING_FIELDS), &out->ordering, err);
}

/* The columns of the layout never widen, so they start as wide as they can be. */
static void add_layout_columns(col_field *all, text_list paths, col_set *in_layout) {
    col_set_add_paths(in_layout, all, paths);
    for (size_t i = 0; i < paths.count; i++) {
        col_field *field = (col_field *)col_field_at_path(all, paths.at[i], NULL);
        if (field && field->kind == COL_DECIMAL && field->inferred && field->values.from_text)
            field->precision = DECIMAL_MAX_DIGITS;
    }
}

static parka_status choose_columns(parka_table *table, const col_field *input, arena *a, col_field *out,
                                   parka_error *err) {
    layout_fields layout;
    col_field all;
    col_set in_layout, kept;
    TRY(table_layout_fields(table, NULL, a, &layout, err));
    TRY(col_field_copy(a, input, &all, err));
    TRY(col_set_init(a, all.num_children, &in_layout, err));
    TRY(col_set_init(a, all.num_children, &kept, err));

    add_layout_columns(&all, layout.key, &in_layout);
    add_layout_columns(&all, layout.partition, &in_layout);
    add_layout_columns(&all, layout.ordering, &in_layout);

    for (size_t i = 0; i < all.num_children; i++) {
        if (creating_keeps(&all.children[i]) || col_set_has(&in_layout, i)) kept.at[kept.count++] = i;
    }
    return col_field_pick(a, &all, &kept, 0, out, err);
}

parka_status table_create_for_input(parka_table *table, const col_field *input, new_table *out, tbl_state **out_state,
                                    parka_error *err) {
    store *s = table->env.store;
    io_input *root = NULL;
    *out = (new_table){.made_root = s->ops->open(s, "", &root, NULL) == PARKA_NOT_FOUND};
    io_close(root);

    arena a = {.mem = table->env.mem};
    col_field columns;
    parka_status rc = choose_columns(table, input, &a, &columns, err);
    if (!rc) rc = tbl_create(table, &columns, err);
    arena_clear(&a);
    if (rc) return rc;

    out->table = table;
    return tbl_state_load(table, false, out_state, err);
}

/* The commit stands, so a notice that finds no memory is dropped. */
static void tell_types(mem_pool *mem, const col_source *source) {
    buf list = {.mem = mem};
    for (size_t i = 0; i < source->schema->num_children && list.size < MOST_LISTED_BYTES; i++) {
        const col_field *column = &source->schema->children[i];
        char type[COL_TYPE_TEXT_SIZE];
        if (!column->inferred || !column->values.from_text || !creating_keeps(column)) continue;
        bool has_values = column->values.any || col_is_nested(column);
        buf_printf(&list, "%s%s %s", list.size ? ", " : "", column->name,
                   has_values ? col_type_text(column, type) : "(no values yet)");
    }

    if (list.size && !list.failed)
        (void)notice_add(source->notices, NULL, "chose the types %s%s; to choose others, set column-types",
                         buf_text(&list), list.size < MOST_LISTED_BYTES ? "" : " and more");
    buf_clear(&list);
}

void creating_end(const new_table *made, const col_source *source, parka_status rc) {
    if (!made->table) return;
    if (rc) tbl_remove_if_unused(made->table, made->made_root);
    else tell_types(made->table->env.mem, source);
}
