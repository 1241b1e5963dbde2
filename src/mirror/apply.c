#include "mirror/apply.h"

#include "mirror/columns.h"
#include "mirror/gaps.h"
#include "mirror/keyless.h"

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
    bool has_other_columns = table->has_other_columns;
    if (pending_is_empty(&table->pending) && !has_other_columns) return PARKA_OK;

    table_changes changes;
    target_look look = {0};
    parka_status rc;
    TRY_DONE(changes_open(m, table, position, &changes, err));
    if (!changes.count && !has_other_columns) goto done;

    TRY_DONE(target_look_at(m, &table->copy, &look, err));
    if (!target_check_copy(m, table, &look)) goto done;
    if (has_other_columns) TRY_DONE(mirror_columns_follow(m, table, &look, err));
    if (changes.count) TRY_DONE(commit_changes(&changes, &look, err));
    (void)target_check_copy(m, table, &look);
done:
    changes_close(&changes);
    target_look_clear(&look);
    bool was_given_up = rc == PARKA_CANCELLED && !table_takes_changes(table);
    return was_given_up ? PARKA_OK : table_bear_failure(m, table, rc, err);
}
