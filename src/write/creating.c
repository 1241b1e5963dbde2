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

static parka_status list_layout(parka_table *table, arena *a, text_list *out, parka_error *err) {
    const properties *options = &table->options;
    const char *all = arena_printf(a, "%s,%s,%s", text_or(props_get(options, PROP_KEY_FIELDS), ""),
                                   text_or(props_get(options, PROP_PARTITION_FIELDS), ""),
                                   text_or(props_get(options, PROP_ORDERING_FIELDS), ""));
    return all ? text_split(a, all, out, err) : err_memory(err);
}

static parka_status choose_columns(parka_table *table, const col_field *input, arena *a, col_field *out,
                                   parka_error *err) {
    text_list layout;
    col_field all;
    col_set in_layout, kept;
    TRY(list_layout(table, a, &layout, err));
    TRY(col_field_copy(a, input, &all, err));
    TRY(col_set_init(a, all.num_children, &in_layout, err));
    TRY(col_set_init(a, all.num_children, &kept, err));
    col_set_add_paths(&in_layout, &all, layout);
    for (size_t i = 0; i < all.num_children; i++) {
        if (creating_keeps(&all.children[i]) || col_set_has(&in_layout, i)) kept.at[kept.count++] = i;
    }

    /* These columns never widen, so they start as wide as they can be. */
    for (size_t i = 0; i < layout.count; i++) {
        col_field *field = (col_field *)col_field_at_path(&all, layout.at[i], NULL);
        if (field && field->kind == COL_DECIMAL && field->inferred && field->values.from_text)
            field->precision = DECIMAL_MAX_DIGITS;
    }
    return col_field_pick(a, &all, &kept, 0, out, err);
}

parka_status creating_begin(parka_table *table, const col_field *input, new_table *out, parka_error *err) {
    store *s = table->env.store;
    io_input *root = NULL;
    *out = (new_table){.made_root = s->ops->open(s, "", &root, NULL) == PARKA_NOT_FOUND};
    io_close(root);

    arena a = {.mem = table->env.mem};
    col_field columns;
    parka_status rc = choose_columns(table, input, &a, &columns, err);
    if (!rc) rc = tbl_create(table, &columns, err);
    if (!rc) out->table = table;
    arena_clear(&a);
    return rc;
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
