#include "mirror/apply.h"

#include "mirror/gaps.h"
#include "mirror/keyless.h"
#include "mirror/views.h"

/* New columns get a commit of their own, which changes no row. The changes can then be matched with stored rows by any
 * column. */
static parka_status add_columns(mirror *m, mirror_table *table, target_look *look, parka_error *err) {
    const table_definition *d = table->definition;
    col_source no_rows = target_no_rows(&d->schema);
    target_write write = {.rows = &no_rows, .mode = PARKA_APPEND, .position = table->copy.position};
    TRY(views_make_way(m, &table->copy, &d->schema, look, err));
    TRY(target_commit(m, table, &table->copy, look, &write, err));
    table->num_stored_columns = d->names.count;
    return PARKA_OK;
}

static parka_status commit_changes(table_changes *changes, target_look *look, parka_error *err) {
    mirror_table *table = changes->table;
    target_write write = {.position = changes->position, .num_records = &changes->count};
    if (!table->definition->is_keyed) return keyless_commit(changes, look, write, err);

    write.mode = changes->truncates ? PARKA_OVERWRITE : PARKA_UPSERT;
    parka_status rc = gaps_open(changes, look->state, &write.rows, err);
    if (!rc) rc = target_commit(changes->m, table, &table->copy, look, &write, err);
    col_source_free(write.rows);
    return rc && table_drops_key_after(changes->m, table, err) ? PARKA_CANCELLED : rc;
}

parka_status apply_changes(mirror *m, mirror_table *table, pg_lsn position, parka_error *err) {
    if (!table_takes_changes(table)) return PARKA_OK;
    bool has_new_columns = table->num_stored_columns < table->definition->names.count;
    if (pending_is_empty(&table->pending) && !has_new_columns) return PARKA_OK;

    table_changes changes;
    target_look look = {0};
    parka_status rc;
    TRY_DONE(changes_open(m, table, position, &changes, err));
    if (!changes.count && !has_new_columns) goto done;

    TRY_DONE(target_look_at(m, &table->copy, &look, err));
    if (!target_check_copy(m, table, &look)) goto done;
    if (has_new_columns) TRY_DONE(add_columns(m, table, &look, err));
    if (changes.count) TRY_DONE(commit_changes(&changes, &look, err));
    (void)target_check_copy(m, table, &look);
done:
    changes_close(&changes);
    target_look_clear(&look);
    bool was_given_up = rc == PARKA_CANCELLED && !table_takes_changes(table);
    return was_given_up ? PARKA_OK : table_bear_failure(m, table, rc, err);
}
