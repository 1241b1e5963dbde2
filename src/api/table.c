/* The public functions that open, create and free a table's handle. */
#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "publish/choice.h"
#include "table/config/changes.h"
#include "table/config/options.h"
#include "table/create.h"

parka_status api_new_handle(const char *uri, const parka_open_options *options, const parka_layout *layout,
                            parka_table **out, parka_error *err) {
    parka_open_options taken;
    parka_layout taken_layout;
    API_REQUIRE(uri, err);
    TRY(api_read_options(options, &taken, err));
    TRY(api_read_options(layout, &taken_layout, err));
    TRY(tbl_handle_new(uri, &taken, out, err));
    if (layout) TRY(tbl_add_layout(*out, &taken_layout, err));
    return publish_check_option(*out, err);
}

parka_status api_text_out(buf *text, char **out, parka_error *err) {
    *out = text->failed ? NULL : mem_strdup(text->mem, buf_text(text));
    bool failed = !*out || text->failed;
    buf_clear(text);
    if (!failed) return PARKA_OK;
    mem_free(*out);
    *out = NULL;
    return err_memory(err);
}

static parka_status hand_over(parka_table *table, parka_status rc, parka_table **out) {
    if (rc) tbl_handle_release(table);
    *out = rc ? NULL : table;
    return rc;
}

parka_status parka_table_open(const char *uri, const parka_open_options *options, parka_table **out, parka_error *err) {
    parka_table *table = NULL;
    tbl_state *state = NULL;
    API_REQUIRE(out, err);
    parka_status rc = api_new_handle(uri, options, NULL, &table, err);
    if (!rc) table->is_kept_open = true;
    if (!rc) rc = tbl_state_load(table, false, &state, err);
    if (!rc) rc = options_check(&table->options, &state->config, false, err);
    tbl_state_release(state);
    return hand_over(table, rc, out);
}

/* Readers can open the views before the first write. A table whose views are refused is removed again. */
static parka_status publish_new_table(parka_table *table, parka_error *err) {
    if (!props_get(&table->options, PROP_PUBLISH)) return PARKA_OK;
    parka_status rc = publish_choose(table, (publish_choice){0}, &(publish_request){0}, err);
    if (rc == PARKA_UNSUPPORTED || rc == PARKA_BAD_INPUT) tbl_remove_if_unused(table, false);
    return rc;
}

parka_status parka_table_create(const char *uri, const struct ArrowSchema *schema, const parka_layout *layout,
                                const parka_open_options *options, parka_table **out, parka_error *err) {
    parka_table *table = NULL;
    API_REQUIRE(out, err);
    API_REQUIRE(schema, err);
    parka_status rc = api_new_handle(uri, options, layout, &table, err);
    if (rc) return hand_over(table, rc, out);

    arena a = {.mem = table->env.mem};
    col_field columns;
    table->is_kept_open = true;
    rc = col_schema_import(&a, schema, &columns, err);
    if (!rc && columns.kind != COL_STRUCT) rc = err_set(err, PARKA_BAD_INPUT, "a table's schema must be a struct");
    if (!rc) rc = tbl_create(table, &columns, err);
    if (!rc) config_changes_follow(&table->options);
    if (!rc) rc = publish_new_table(table, err);
    options_forget_fixed(&table->options);
    arena_clear(&a);
    return hand_over(table, rc, out);
}

void parka_table_free(parka_table *table) { tbl_handle_release(table); }

parka_status parka_table_schema(parka_table *table, struct ArrowSchema *out, parka_error *err) {
    tbl_state *state;
    tbl_schema schema;
    API_REQUIRE(table, err);
    API_REQUIRE(out, err);
    TRY(tbl_state_load(table, false, &state, err));
    arena a = {.mem = table->env.mem};
    parka_status rc = schema_load(state, TL_NOW, &a, &schema, err);
    if (!rc) rc = col_schema_export(a.mem, &schema.user, out, err);
    arena_clear(&a);
    tbl_state_release(state);
    return rc;
}

parka_status parka_table_record_key(parka_table *table, char **out_fields, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out_fields, err);
    tbl_state *state = tbl_state_latest(table);
    buf text = {.mem = table->env.mem};
    if (!state) TRY(tbl_state_load(table, false, &state, err));
    for (size_t i = 0; i < state->config.key_fields.count; i++)
        buf_printf(&text, "%s%s", i ? "," : "", state->config.key_fields.at[i]);
    tbl_state_release(state);
    return api_text_out(&text, out_fields, err);
}
