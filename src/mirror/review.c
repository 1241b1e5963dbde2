/* Each leaf partition is published by itself. Were the partitioned table published, a new partition would join at once,
 * with or without a replica identity, and the truncate of a single partition would go untold. */
#include "mirror/review.h"

#include "column/names.h"
#include "mirror/obstacles.h"
#include "mirror/selection.h"
#include "mirror/server.h"
#include "util/encoding/utf8.h"

/* A change of the publication changes the catalog, which is then reviewed once more. */
#define MOST_PASSES 3

typedef struct {
    mirror *m;
    arena a;
    bool *is_wanted; /* For each table of the catalog: it belongs in the publication. */
    bool has_altered;
} review;

static bool is_candidate(const mirror *m, const pg_table *source) {
    return !source->parent && source->kind != PG_FOREIGN_TABLE &&
           selection_has_table(&m->state, source->schema, source->name);
}

/* Only a database in SQL_ASCII has names that are not UTF-8. Such a table is skipped, but it needs a name for that. */
static const char *as_text(arena *a, const char *name) {
    size_t size = strlen(name), valid = utf8_valid_bytes(span_of_text(name));
    char *text = valid < size ? arena_strdup(a, name) : NULL;
    for (; text && valid < size; valid = utf8_valid_bytes(span_of_text(text))) text[valid] = '?';
    return text ? text : name;
}

static const pg_table *find_source(const mirror *m, const mirror_table *table) {
    const pg_catalog *catalog = &m->catalog;
    for (const pg_table *source = catalog->tables; source < catalog->tables + catalog->num_tables; source++) {
        if (!strcmp(source->name, table->name) && !strcmp(source->schema, table->schema))
            return is_candidate(m, source) ? source : NULL;
    }
    return NULL;
}

/* ---- The publication ---- */

/* A table that somebody has locked, as for a long CREATE INDEX, is tried again at the next review. */
static parka_status alter_publication(review *r, const pg_table *part, const char *columns, bool adds, bool *out_done,
                                      parka_error *err) {
    mirror *m = r->m;
    const char *slot = m->state.slot;
    buf sql = {.mem = r->a.mem};
    if (part->publication_entry) buf_printf(&sql, "ALTER PUBLICATION %s DROP TABLE ONLY %s;", slot, part->sql_name);
    if (adds) buf_printf(&sql, "ALTER PUBLICATION %s ADD TABLE ONLY %s%s", slot, part->sql_name, columns);
    const char *text = arena_adopt(&r->a, &sql);
    if (!text) return err_memory(err);

    parka_status rc = pg_run(&m->control, NULL, err, "%s", text);
    *out_done = !rc;
    r->has_altered |= !rc;
    bool is_about_table = rc == PARKA_BAD_INPUT || pg_failed_with(&m->control, PG_LOCK_NOT_AVAILABLE) ||
                          pg_failed_with(&m->control, PG_DEADLOCK);
    return is_about_table ? PARKA_OK : rc;
}

static bool lists_just(const pg_table *part, const table_definition *d) {
    for (size_t i = 0; i < d->names.count; i++) {
        const pg_column *column = pg_column_named(part, d->names.at[i]);
        if (!column || !pg_numbers_have(part->published_columns, column->number)) return false;
    }
    return part->published_columns.count == d->names.count;
}

static const char *column_list(arena *a, const table_definition *d) {
    buf list = {.mem = a->mem};
    for (size_t i = 0; i < d->names.count; i++) {
        buf_put_text(&list, i ? ", " : " (");
        pg_put_name(&list, d->names.at[i]);
    }
    buf_put_byte(&list, ')');
    return arena_adopt(a, &list);
}

static parka_status publish(review *r, mirror_table *table, bool lists_columns, parka_error *err) {
    mirror *m = r->m;
    const table_definition *d = table->definition;
    const char *columns = lists_columns ? column_list(&r->a, d) : "";
    if (!columns) return err_memory(err);

    table->is_published = true;
    for (size_t i = 0; i < d->num_parts; i++)
        r->is_wanted[pg_catalog_table(&m->catalog, d->parts[i]) - m->catalog.tables] = true;
    for (size_t i = 0; i < d->num_parts; i++) {
        const pg_table *part = pg_catalog_table(&m->catalog, d->parts[i]);
        if (part->publication_entry && (lists_columns ? lists_just(part, d) : !part->published_columns.count)) continue;

        bool done;
        table->is_published = false;
        if (table->phase == TABLE_MIRRORED) table_copy_again(m, table, "its entry in the publication changed");
        TRY(alter_publication(r, part, columns, true, &done, err));
        if (done) continue;

        mirror_notice(m, "%s cannot be published yet: %s", table->label, err->message);
        m->review_is_due = true;
        break;
    }
    return PARKA_OK;
}

static parka_status unpublish_the_rest(review *r, parka_error *err) {
    mirror *m = r->m;
    for (size_t i = 0; i < m->catalog.num_tables; i++) {
        const pg_table *part = &m->catalog.tables[i];
        if (!part->publication_entry || r->is_wanted[i]) continue;

        bool done;
        TRY(alter_publication(r, part, "", false, &done, err));
        if (!done) mirror_notice(m, "%s cannot leave the publication yet: %s", part->sql_name, err->message);
        m->review_is_due |= !done;
    }
    return PARKA_OK;
}

/* ---- The tables ---- */

static void tell_generated(mirror *m, const mirror_table *table, const pg_table *source, const table_choices *choices) {
    int known = table->definition && table->definition->oid == source->oid ? table->definition->last_number : 0;
    for (const pg_column *column = source->columns; column < source->columns + source->num_columns; column++) {
        if (column->number <= known || definition_can_stream(&m->catalog, column) ||
            pg_numbers_have(choices->excluded, column->number))
            continue;
        mirror_notice(m, "%s: the generated column '%s' is left out, since this server does not replicate it",
                      table->label, column->name);
    }
}

static void take_new_exclusion(mirror *m, mirror_table *table, const pg_table *source, const table_choices *choices) {
    const table_definition *d = table->definition;
    table->may_send_excluded |= d || table_has_copy(table);
    for (size_t i = 0; d && d->oid == source->oid && table_has_copy(table) && i < d->names.count; i++) {
        if (pg_numbers_have(choices->excluded, d->columns[i].number))
            mirror_notice(m, "%s: column '%s' is now excluded, but the copy's history%s its earlier values",
                          table->label, d->names.at[i], m->state.keeps_changelog ? " and its changelog have" : " has");
    }
}

static parka_status carry_on(mirror *m, mirror_table *table, table_definition *fresh, parka_error *err) {
    const table_definition *old = table->definition;
    pg_lsn altered_by = 0;
    if (old->names.count != fresh->names.count || definition_renames_or_drops(old, fresh))
        TRY(server_end_of_wal(m, &altered_by, err));
    TRY(definition_succeed(old, MAX(table->copy.position, m->state.position), altered_by, fresh, err));
    table->has_other_columns |= altered_by != 0;
    return PARKA_OK;
}

/* Takes over `fresh`. */
static parka_status redefine(mirror *m, mirror_table *table, table_definition *fresh, parka_error *err) {
    table_definition *old = table->definition;
    if (old && table->phase == TABLE_MIRRORED) {
        const char *reason = definition_breaks(old, fresh);
        if (reason) table_copy_again(m, table, "%s", reason);
        parka_status rc = reason ? PARKA_OK : carry_on(m, table, fresh, err);
        if (rc) definition_free(fresh);
        TRY(rc);
    } else if (table->phase != TABLE_COPYING) {
        table_copy_again(m, table, "it can be mirrored again");
    }

    if (table->phase == TABLE_MIRRORED) table->storage = fresh->storage;
    table->definition = fresh;
    definition_free(old);
    return PARKA_OK;
}

static parka_status review_table(review *r, mirror_table *table, const pg_table *source, parka_error *err) {
    mirror *m = r->m;
    table_choices choices;
    obstacle found;
    table_definition *fresh;
    table->is_in_catalog = true;
    if (table->definition && table->definition->oid != source->oid) table_forget_choices(table);
    TRY(selection_choose(&m->state, &m->catalog, source, table, &r->a, &choices, err));
    if (choices.excludes_more) take_new_exclusion(m, table, source, &choices);
    if (table->phase == TABLE_STOPPED) return PARKA_OK;

    TRY(obstacle_find(r->a.mem, &m->catalog, source, &choices, &found, err));
    if (found.kind) {
        bool is_skipped = found.kind == OBSTACLE_IN_TABLE && !table_has_copy(table);
        table_enter_phase(m, table, is_skipped ? TABLE_SKIPPED : TABLE_BLOCKED, found.reason.message);
        return PARKA_OK;
    }

    tell_generated(m, table, source, &choices);
    TRY(definition_make(r->a.mem, &m->catalog, source, &choices, &fresh, err));
    TRY(redefine(m, table, fresh, err));
    return publish(r, table, obstacle_needs_column_list(&m->catalog, source, &choices), err);
}

/* Names that need no mending choose their folders first. */
static parka_status review_candidates(review *r, bool with_valid_names, parka_error *err) {
    mirror *m = r->m;
    for (const pg_table *source = m->catalog.tables; source < m->catalog.tables + m->catalog.num_tables; source++) {
        bool is_valid = col_name_is_valid(source->schema) && col_name_is_valid(source->name);
        if (is_valid != with_valid_names || !is_candidate(m, source)) continue;

        const char *schema = as_text(&r->a, source->schema), *name = as_text(&r->a, source->name);
        mirror_table *table = mirror_state_find(&m->state, schema, name);
        if (!table) TRY(mirror_state_add(&m->state, schema, name, &table, err));
        TRY(review_table(r, table, source, err));
    }
    return PARKA_OK;
}

/* The stream may not have come to the last changes of a table that was dropped, so its copy goes on taking them. One
 * that is still there under another name has left the publication, or belongs to another copy. */
static parka_status retire(mirror *m, mirror_table *table, parka_error *err) {
    bool has_copy = table_has_copy(table);
    if (!selection_has_table(&m->state, table->schema, table->name)) {
        table->dropped_at = 0;
        table_enter_phase(m, table, TABLE_UNSELECTED,
                          has_copy ? "the options no longer choose it; its copy stays" : NULL);
        return PARKA_OK;
    }
    if (table->phase == TABLE_DROPPED || table->phase == TABLE_STOPPED) return PARKA_OK;

    bool was_dropped = table->definition && !pg_catalog_table(&m->catalog, table->definition->oid);
    if (table->phase == TABLE_MIRRORED && was_dropped) TRY(server_end_of_wal(m, &table->dropped_at, err));
    table_enter_phase(m, table, TABLE_DROPPED,
                      has_copy ? "it was dropped or renamed in the source; its copy stays" : NULL);
    return PARKA_OK;
}

static parka_status review_once(review *r, parka_error *err) {
    mirror *m = r->m;
    TRY(ARENA_NEW(&r->a, r->is_wanted, m->catalog.num_tables + 1, err));
    for (size_t i = 0; i < m->state.tables.count; i++) m->state.tables.at[i]->is_in_catalog = false;

    TRY(review_candidates(r, true, err));
    TRY(review_candidates(r, false, err));
    for (size_t i = 0; i < m->state.tables.count; i++) {
        if (!m->state.tables.at[i]->is_in_catalog) TRY(retire(m, m->state.tables.at[i], err));
    }
    TRY(selection_remember(&m->state, &m->catalog, err));
    return unpublish_the_rest(r, err);
}

parka_status review_tables(mirror *m, parka_error *err) {
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        bool changed;
        TRY(pg_catalog_refresh(&m->control, m->state.slot, &m->catalog, &changed, err));
        if (!changed && !m->review_is_due) return PARKA_OK;
        m->review_is_due = false;

        review r = {m, .a.mem = mirror_mem(m)};
        parka_status rc = server_check_publication(m, &r.has_altered, err);
        if (!rc && !r.has_altered) rc = review_once(&r, err);
        arena_clear(&r.a);
        if (rc || !r.has_altered) return rc;
    }
    m->review_is_due = true;
    return PARKA_OK;
}

parka_status review_first_start(mirror *m, buf *faults, parka_error *err) {
    arena a = {.mem = mirror_mem(m)};
    buf skipped = {.mem = a.mem};
    bool has_table = false;
    parka_status rc = PARKA_OK;

    for (const pg_table *source = m->catalog.tables; source < m->catalog.tables + m->catalog.num_tables; source++) {
        table_choices choices;
        obstacle found;
        if (!is_candidate(m, source)) continue;
        TRY_DONE(selection_choose(&m->state, &m->catalog, source, &(mirror_table){0}, &a, &choices, err));
        TRY_DONE(obstacle_find(a.mem, &m->catalog, source, &choices, &found, err));
        has_table |= found.kind != OBSTACLE_IN_TABLE;
        if (found.kind)
            buf_printf(found.kind == OBSTACLE_IN_SETUP ? faults : &skipped, "%s.%s: %s\n", source->schema, source->name,
                       found.reason.message);
    }

    /* An empty database is followed, so that a mirror can start before the application has made its tables. */
    if (!has_table) buf_put_span(faults, buf_span(&skipped));
    if (!has_table && !skipped.size && *m->state.included)
        buf_printf(faults, "no table of the database %s matches '%s'\n", m->state.database, m->state.included);
done:
    buf_clear(&skipped);
    arena_clear(&a);
    return rc;
}

parka_status review_define(mirror *m, const mirror_table *table, table_definition **out, parka_error *err) {
    const pg_table *source = find_source(m, table);
    arena a = {.mem = mirror_mem(m)};
    table_choices choices;
    *out = NULL;
    parka_status rc = source ? selection_choose(&m->state, &m->catalog, source, table, &a, &choices, err) : PARKA_OK;
    if (source && !rc) rc = definition_make(a.mem, &m->catalog, source, &choices, out, err);
    arena_clear(&a);
    return rc;
}

parka_status review_is_untouched(mirror *m, const mirror_table *table, bool *out, parka_error *err) {
    table_definition *fresh;
    bool changed;
    TRY(pg_catalog_refresh(&m->control, m->state.slot, &m->catalog, &changed, err));
    m->review_is_due |= changed;

    TRY(review_define(m, table, &fresh, err));
    *out = fresh && definition_is_untouched(table->definition, fresh);
    definition_free(fresh);
    return PARKA_OK;
}
