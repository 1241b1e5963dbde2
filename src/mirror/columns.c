#include "mirror/columns.h"

#include "column/cast/cast.h"
#include "mirror/views.h"
#include "table/schema/origin.h"

typedef struct {
    const table_definition *stored, *wanted;
} redefinition;

static parka_status take_column(const redefinition *r, size_t at, arena *a, const col_field *columns, col_field *out,
                                parka_error *err) {
    const col_field *wanted = &r->wanted->schema.children[at];
    size_t old = definition_find(r->stored, r->wanted->columns[at].number);
    if (old == COL_ABSENT) {
        TRY(col_field_for_table(a, wanted, out, err));
        out->id = ORIGIN_NONE;
        return PARKA_OK;
    }

    const char *name = r->stored->schema.children[old].name;
    size_t place = col_field_find(columns, name);
    if (place == COL_ABSENT) return err_set(err, PARKA_UNSUPPORTED, "its copy has no column '%s'", name);
    *out = columns->children[place];
    out->name = wanted->name;
    out->original_name = wanted->original_name;
    return PARKA_OK;
}

static parka_status edit_columns(void *context, arena *a, col_field *columns, parka_error *err) {
    const redefinition *r = context;
    size_t count = r->wanted->names.count;
    col_field *edited;
    TRY(ARENA_NEW(a, edited, count, err));
    for (size_t i = 0; i < count; i++) TRY(take_column(r, i, a, columns, &edited[i], err));
    columns->children = edited;
    columns->num_children = count;
    return PARKA_OK;
}

static parka_status commit_columns(mirror *m, mirror_table *table, redefinition *r, target_look *look,
                                   parka_error *err) {
    col_source no_rows = target_no_rows(&r->wanted->schema);
    target_write write = {.rows = &no_rows, .mode = PARKA_APPEND, .position = table->copy.position};
    if (definition_renames_or_drops(r->stored, r->wanted)) {
        write.edit = edit_columns;
        write.edit_context = r;
    }

    TRY(views_make_way(m, &table->copy, &r->wanted->schema, look, err));
    parka_status rc = target_commit(m, table, &table->copy, look, &write, err);
    if (!write.edit || (rc != PARKA_UNSUPPORTED && rc != PARKA_CONFLICT)) return rc;
    table_copy_again(m, table, "a column was renamed or dropped, and its copy could not follow: %s", err->message);
    return err_set(err, PARKA_CANCELLED, "its columns changed");
}

parka_status mirror_columns_follow(mirror *m, mirror_table *table, target_look *look, parka_error *err) {
    table_definition *stored;
    TRY(definition_from_json(mirror_mem(m), json_object_get(look->stored.details, "definition"), &stored, err));
    parka_status rc = commit_columns(m, table, &(redefinition){stored, table->definition}, look, err);
    definition_free(stored);
    if (!rc) table->has_other_columns = false;
    return rc;
}
