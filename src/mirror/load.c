#include "mirror/load.h"

#include "mirror/review.h"
#include "mirror/target.h"
#include "mirror/views.h"
#include "table/checkpoint/holds.h"
#include "table/context.h"

#define LONG_WAIT_MS 5000
#define PAUSE_AFTER_LOCK_MS 5000
#define BATCH_BYTES ((size_t)2 << 20) /* Small enough to stay in the cache from decoding to the write. */

static bool is_due(const mirror_table *table) {
    return table->phase == TABLE_COPYING && table->definition && table->is_published &&
           table->copy_after_ms <= clock_steady_ms();
}

bool load_is_due(const mirror *m) {
    for (size_t i = 0; i < m->state.tables.count; i++) {
        if (is_due(m->state.tables.at[i])) return true;
    }
    return false;
}

/* ---- Reading the source ---- */

typedef struct {
    mirror *m;
    int64_t tell_at_ms;
} snapshot_wait;

static bool proceeds_while_waiting(void *self) {
    snapshot_wait *wait = self;
    if (clock_steady_ms() >= wait->tell_at_ms) {
        mirror_notice(wait->m, "waiting for the transactions that are open in PostgreSQL to end, to take a snapshot");
        wait->tell_at_ms = INT64_MAX;
    }
    return mirror_proceeds(wait->m);
}

parka_status load_take_snapshot(mirror *m, pg_snapshot *out, parka_error *err) {
    snapshot_wait wait = {m, clock_steady_ms() + LONG_WAIT_MS};
    pg_server server = {m->server.source, m->server.mem, proceeds_while_waiting, &wait};
    parka_status rc = pg_snapshot_take(&server, mirror_random(m), out, err);
    out->holder.server = m->server;
    return rc;
}

pg_readers load_readers(mirror *m, const pg_snapshot *snapshot) {
    return (pg_readers){.server = &m->server, .snapshot = snapshot, .threads = pool_threads(m->home->env.pool)};
}

/* The table was defined before the snapshot was taken. If the catalog still says the same, then so did the snapshot. */
static parka_status check_not_altered(void *self, parka_error *err) {
    source_rows *source = self;
    bool is_untouched;
    TRY(review_is_untouched(source->m, source->table, &is_untouched, err));
    source->was_altered = !is_untouched;
    return is_untouched ? PARKA_OK : err_set(err, PARKA_CANCELLED, "the table was altered while it was read");
}

parka_status source_rows_open(mirror *m, const mirror_table *table, pg_readers *readers, source_rows *out,
                              parka_error *err) {
    const table_definition *d = table->definition;
    *out = (source_rows){.m = m, .table = table};
    out->request = (pg_copy_request){.tables = d->part_names,
                                     .columns = d->names,
                                     .forms = d->forms,
                                     .schema = &d->schema,
                                     .batch_bytes = MIN(read_batch_bytes(&m->home->env), BATCH_BYTES),
                                     .at_end = check_not_altered,
                                     .context = out};
    return pg_copy_open(readers, &out->request, &out->failure, &out->rows, err);
}

parka_status source_rows_close(source_rows *source, parka_status rc, parka_error *err) {
    col_source_free(source->rows);
    source->rows = NULL;
    bool may_be_altered = source->failure.has_failed && (rc == PARKA_BAD_INPUT || rc == PARKA_CORRUPT);
    if (may_be_altered) {
        parka_error failure;
        parka_status checked = check_not_altered(source, &failure);
        if (checked && !source->was_altered) {
            *err = failure;
            source->failure.misfit_column = COL_ABSENT;
            return checked;
        }
    }
    return source->was_altered ? PARKA_OK : rc;
}

/* ---- The table in the lake ---- */

static bool has_same_key(const table_definition *d, const tbl_state *state, const col_field *stored) {
    const text_list *fields = &state->config.key_fields;
    if (fields->count != (d->is_keyed ? d->identity.count : 0)) return false;
    for (size_t i = 0; i < fields->count; i++) {
        const col_field *wanted = &d->schema.children[d->identity.at[i]],
                        *field = col_field_at_path(stored, fields->at[i], NULL);
        if (!field || strcmp(field->name, wanted->name) != 0 || field->uuid != wanted->uuid) return false;

        /* Of all changes of type, only this one keeps the text of every key. */
        bool is_widened = field->kind == COL_INT32 && wanted->kind == COL_INT64;
        if (!is_widened && !col_same_type(field, wanted)) return false;
    }
    return true;
}

static parka_status history_is_kept(target_look *look, bool *out, parka_error *err) {
    const tl_timeline *timeline = &look->state->timeline;
    properties holds;
    TRY(holds_load(look->state->env, &look->a, &holds, err));
    *out = holds.count > 0;
    for (size_t i = 0; i < timeline->count; i++) *out |= timeline->at[i].action == ACTION_SAVEPOINT;
    return PARKA_OK;
}

/* A Hudi table keeps its record key for life, so one with another key has to give way. PARKA_BAD_INPUT for a table that
 * the mirror may not replace. */
static parka_status must_give_way(mirror *m, mirror_table *table, target_look *look, bool *out, parka_error *err) {
    const char *folder = table->copy.folder;
    *out = !look->latest; /* What a kill left of a first copy. */
    if (*out) return PARKA_OK;
    if (!look->stored.source)
        return err_set(err, PARKA_BAD_INPUT, "%s/%s is a table that no mirror made; move it away", m->lake, folder);
    if (strcmp(look->stored.source, m->state.source) != 0 && !table->was_resynced)
        return err_set(err, PARKA_BAD_INPUT, "%s/%s is a copy from another database", m->lake, folder);

    tbl_schema schema;
    bool is_kept;
    TRY(schema_load(look->state, TL_NOW, &look->a, &schema, err));
    if (has_same_key(table->definition, look->state, &schema.user)) return PARKA_OK;
    TRY(history_is_kept(look, &is_kept, err));
    if (is_kept && !table->was_resynced)
        return err_set(err, PARKA_BAD_INPUT,
                       "its key changed, so its copy has to be made anew, which would end the history that a hold or a "
                       "savepoint keeps");

    mirror_notice(m, "%s has another key, so its copy is made anew, without its history", table->label);
    *out = true;
    return PARKA_OK;
}

static parka_status prepare_target(mirror *m, mirror_table *table, target_look *look, parka_error *err) {
    const table_definition *d = table->definition;
    bool gives_way = table->is_being_removed;
    parka_status rc = target_look_at(m, &table->copy, look, err);
    if (rc == PARKA_CORRUPT && (gives_way || (table->was_resynced && table_has_copy(table)))) gives_way = true;
    else TRY(rc);

    if (!gives_way && look->state) TRY(must_give_way(m, table, look, &gives_way, err));
    if (gives_way) TRY(target_remove_copy(m, table, look, err));
    if (look->state) return views_make_way(m, &table->copy, &d->schema, look, err);
    return target_create(m, &table->copy, &d->schema, d->is_keyed ? &d->identity : &(col_set){0}, look, err);
}

static parka_status take_failure(mirror *m, mirror_table *table, const pg_copy_failure *failure, parka_status rc,
                                 parka_error *err) {
    if (failure->met_a_lock) {
        mirror_notice(m, "%s is locked in PostgreSQL, so its copy is put off", table->label);
        table->copy_after_ms = clock_steady_ms() + PAUSE_AFTER_LOCK_MS;
        return PARKA_OK;
    }
    if (failure->has_failed)
        return failure->misfit_column == COL_ABSENT ? rc : table_keep_as_text(m, table, failure->misfit_column, err);
    if (table_drops_key_after(m, table, err)) return PARKA_OK;

    /* An overwrite counts the rows that it replaces, so it needs the old files. */
    if (rc != PARKA_CORRUPT || !table->was_resynced) return rc;
    mirror_notice(m, "%s: its copy is damaged, so it is made anew: %s", table->label, err->message);
    table->is_being_removed = true;
    table->was_resynced = false;
    return PARKA_OK;
}

static parka_status load_table(mirror *m, mirror_table *table, pg_readers *readers, parka_error *err) {
    target_look look = {0};
    source_rows source;
    table->copied_at = readers->snapshot->lsn;
    parka_status rc = source_rows_open(m, table, readers, &source, err);
    if (!rc) rc = prepare_target(m, table, &look, err);

    bool is_prepared = !rc;
    target_write write = {.rows = source.rows, .mode = PARKA_OVERWRITE, .is_copy = true, .position = table->copied_at};
    if (!rc) rc = target_commit(m, table, &table->copy, &look, &write, err);
    if (!rc && target_check_copy(m, table, &look)) {
        table->has_other_columns = false;
        table->storage = table->definition->storage;
        table->was_resynced = false;
        table_enter_phase(m, table, TABLE_MIRRORED, NULL);
    }
    target_look_clear(&look);

    rc = source_rows_close(&source, rc, err);
    return rc && (is_prepared || source.failure.has_failed) ? take_failure(m, table, &source.failure, rc, err) : rc;
}

parka_status load_tables(mirror *m, parka_error *err) {
    pg_snapshot snapshot = {0};
    pg_readers readers = load_readers(m, &snapshot);
    parka_status rc;

    /* The state has to know each copy's id before a commit bears it. */
    TRY(mirror_save(m, err));
    TRY_DONE(load_take_snapshot(m, &snapshot, err));
    for (size_t i = 0; i < m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i];
        if (is_due(table)) TRY_DONE(table_bear_failure(m, table, load_table(m, table, &readers, err), err));
    }
    rc = mirror_save(m, err);
done:
    pg_readers_close(&readers);
    pg_snapshot_close(&snapshot);
    return rc;
}
