#include "write/stage/follow_alter.h"

#include "column/cast/cast.h"

typedef struct {
    size_t from;               /* The column of the staged rows. */
    const col_field *as_named; /* The new type under the old names, if it has to be converted. */
} column_route;

typedef struct {
    col_source base;
    col_source *staged;
    mem_pool *mem;
    col_field schema;
    column_route *routes;
    bool changes_any;
} followed_rows;

static parka_status followed_next(col_source *source, col_array *batch, parka_error *err) {
    followed_rows *self = (followed_rows *)source;
    col_array rows = {0};
    parka_status rc;
    TRY_DONE(self->staged->next(self->staged, &rows, err));
    TRY_DONE(col_init(self->mem, &self->schema, batch, err));

    for (size_t i = 0; rows.length && i < self->schema.num_children; i++) {
        col_array *values = &rows.children[self->routes[i].from];
        if (self->routes[i].as_named) TRY_DONE(col_cast(values, self->routes[i].as_named, COL_CAST_STORED, NULL, err));
        col_relabel(values, &self->schema.children[i]);
        col_clear(&batch->children[i]);
        batch->children[i] = col_move(values);
    }
    rc = col_commit_rows(batch, rows.length, NULL, err);
done:
    col_clear(&rows);
    return rc;
}

static void followed_free(col_source *source) { col_source_free(((followed_rows *)source)->staged); }

static parka_status refuse(const char *column, parka_error *err) {
    return err_set(err, PARKA_CONFLICT, "another writer changed column '%s' during the write", column);
}

/* `written` is the table's present schema under the names that it had when the rows were staged. */
static parka_status route_column(followed_rows *self, const col_field *given, size_t from, const tbl_schema *seen,
                                 const tbl_schema *now, const col_field *written, parka_error *err) {
    const col_field *column = &given->children[from];
    size_t old = col_field_find(&seen->full, column->name), at = col_field_find(written, column->name);
    column_route route = {.from = from};
    col_field field = *column;

    if (old == COL_ABSENT) {
        /* The write adds it. Another may have done so too, but must not have given the name to an older column. */
        size_t taken = col_field_find(&now->full, column->name);
        if (taken != COL_ABSENT && col_field_find(&seen->full, written->children[taken].name) != COL_ABSENT)
            return refuse(column->name, err);
    } else if (at == COL_ABSENT) {
        self->changes_any = true;
        return PARKA_OK;
    } else {
        const col_field *before = &seen->full.children[old], *after = &now->full.children[at];
        bool is_converted = !col_same_type(before, after) || !col_same_type(&written->children[at], after);
        if (is_converted && !col_same_type(column, before)) return refuse(column->name, err);
        if (is_converted) {
            field = *after;
            route.as_named = &written->children[at];
        }
        field.name = after->name;
        field.original_name = after->original_name;
        self->changes_any |= is_converted || strcmp(column->name, after->name) != 0;
    }

    self->routes[self->schema.num_children] = route;
    self->schema.children[self->schema.num_children++] = field;
    return PARKA_OK;
}

parka_status follow_alter(const write_target *old, write_target *now, col_source **rows, parka_error *err) {
    const tbl_schema *seen = &old->table_schema, *present = &now->table_schema;
    if (seen->history && !(present->history && schema_history_has(present->history, seen->history->current->from)))
        return err_set(err, PARKA_CONFLICT, "a change of the table's columns was undone during the write");
    if (!present->history) return PARKA_OK;

    const col_field *given = *rows ? (*rows)->schema : &old->schema.user, *written;
    followed_rows *followed;
    TRY(schema_as_in(present, seen, &now->a, &written, err));
    TRY(ARENA_NEW(&now->a, followed, 1, err));
    *followed = (followed_rows){{.schema = &followed->schema, .next = followed_next, .free = followed_free},
                                .staged = *rows,
                                .mem = now->a.mem,
                                .schema = {.name = given->name, .kind = COL_STRUCT}};
    TRY(ARENA_NEW(&now->a, followed->schema.children, given->num_children + 1, err));
    TRY(ARENA_NEW(&now->a, followed->routes, given->num_children + 1, err));
    for (size_t i = 0; i < given->num_children; i++) TRY(route_column(followed, given, i, seen, present, written, err));
    if (!followed->changes_any) return PARKA_OK;

    if (!*rows) return err_set(err, PARKA_CONFLICT, "another writer changed the table's columns during the write");
    TRY(col_field_copy(&now->a, &followed->schema, &followed->schema, err)); /* Staging marks its input's fields. */
    *rows = &followed->base;
    return PARKA_OK;
}
