#include "mirror/stored_rows.h"

#include "read/stream.h"

parka_status stored_rows_drain(col_source *source, stored_rows_fn *use, void *context, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (bool more = true; !rc && more;) {
        col_array rows = {0};
        rc = source->next(source, &rows, err);
        more = rows.length > 0;
        if (!rc && more) rc = use(context, &rows, err);
        col_clear(&rows);
    }
    return rc;
}

parka_status stored_rows_read(tbl_state *state, const table_definition *definition, read_query query,
                              const col_set *more, bool with_place, stored_rows_fn *use, void *context,
                              parka_error *err) {
    text_list names = {0};
    TRY(MEM_NEW(state->env->mem, names.at, definition->names.count + 2, err));
    for (size_t i = 0; i < definition->names.count; i++) {
        if (col_set_has(&definition->identity, i) || col_set_has(more, i))
            names.at[names.count++] = definition->schema.children[i].name;
    }
    if (with_place) {
        names.at[names.count++] = meta_fields[META_RECORD_KEY].name;
        names.at[names.count++] = meta_fields[META_PARTITION].name;
    }

    read_plan plan;
    col_source *source = NULL;
    query.columns = &names;
    parka_status rc = plan_make(state, &query, &plan, err);
    if (!rc) rc = read_stream_open(&plan, NULL, NULL, NULL, &source, err);
    if (!rc) rc = stored_rows_drain(source, use, context, err);
    col_source_free(source);
    plan_clear(&plan);
    mem_free(names.at);
    return rc;
}
