#include "mirror/obstacles.h"

#include "column/text/format.h"

#define FOUND(out, of_kind, ...)                                                                                       \
    (err_describe(&(out)->reason, PARKA_BAD_INPUT, __VA_ARGS__), (out)->kind = (of_kind), true)

typedef struct {
    const pg_catalog *catalog;
    const pg_table *table;
    const table_choices *choices;
    pg_numbers key;
    bool lists_columns;
} subject;

static bool is_mirrored(const subject *s, const pg_column *column) {
    return column && definition_can_stream(s->catalog, column) &&
           !pg_numbers_have(s->choices->excluded, column->number);
}

bool obstacle_needs_column_list(const pg_catalog *catalog, const pg_table *table, const table_choices *choices) {
    for (size_t i = 0; i < choices->excluded.count; i++) {
        if (definition_can_stream(catalog, pg_column_numbered(table, choices->excluded.at[i]))) return true;
    }
    return false;
}

static bool find_in_exclusions(const subject *s, obstacle *out) {
    const char *pattern = s->choices->excluded_by;
    if (!pattern) return false;
    return FOUND(
        out, OBSTACLE_IN_TABLE,
        "'%s' excluded it before it was renamed or detached; to mirror it, take that pattern out of --exclude, "
        "or spell it another way",
        pattern);
}

static bool find_in_columns(const subject *s, obstacle *out) {
    const pg_table *table = s->table;
    bool names_are_text = text_is_utf8(span_of_text(table->sql_name)), has_columns = false;
    for (const pg_column *column = table->columns; column < table->columns + table->num_columns; column++) {
        if (!is_mirrored(s, column)) continue;
        has_columns = true;
        names_are_text &= text_is_utf8(span_of_text(column->name));
    }

    if (!has_columns) return FOUND(out, OBSTACLE_IN_TABLE, "it has no column to copy");
    if (!names_are_text) return FOUND(out, OBSTACLE_IN_TABLE, "its name, or a column's, is not UTF-8");
    if (s->lists_columns && s->catalog->server_version < 150000)
        return FOUND(out, OBSTACLE_IN_SETUP, "before release 15, PostgreSQL cannot leave columns out of a publication");
    return false;
}

static bool find_in_full_identity(const subject *s, const pg_table *part, obstacle *out) {
    if (s->lists_columns)
        return FOUND(out, OBSTACLE_IN_SETUP,
                     "PostgreSQL cannot leave columns out under REPLICA IDENTITY FULL; exclude none, or %srun: ALTER "
                     "TABLE %s REPLICA IDENTITY DEFAULT",
                     s->key.count ? "" : "give it a primary key and ", part->sql_name);

    for (size_t i = 0; i < part->num_columns; i++) {
        if (part->columns[i].generated != 'v') continue;
        return FOUND(
            out, OBSTACLE_IN_TABLE,
            "PostgreSQL cannot publish a table with a virtual column under REPLICA IDENTITY FULL; %srun: ALTER "
            "TABLE %s REPLICA IDENTITY DEFAULT",
            s->key.count ? "" : "give it a primary key and ", part->sql_name);
    }
    return false;
}

/* A partition numbers its columns in its own way, so they are compared by name. */
static bool find_in_identity(const subject *s, const pg_table *part, obstacle *out) {
    if (part->identity == PG_IDENTITY_FULL) return find_in_full_identity(s, part, out);
    if (!s->key.count) {
        const char *lack = s->table->has_deferrable_key  ? "its primary key is deferrable"
                           : s->table->primary_key.count ? "its primary key has a generated column"
                                                         : "it has no primary key";
        return FOUND(out, OBSTACLE_IN_TABLE, "%s; to mirror it, run: ALTER TABLE %s REPLICA IDENTITY FULL", lack,
                     part->sql_name);
    }

    pg_numbers identity = {0};
    if (part->identity == PG_IDENTITY_DEFAULT) identity = part->primary_key;
    if (part->identity == PG_IDENTITY_INDEX) identity = part->identity_index;
    for (size_t i = 0; i < s->key.count; i++) {
        const pg_column *column = pg_column_named(part, pg_column_numbered(s->table, s->key.at[i])->name);
        if (column && pg_numbers_have(identity, column->number)) continue;
        return FOUND(
            out, OBSTACLE_IN_TABLE,
            "its replica identity is not its primary key; to mirror it, run: ALTER TABLE %s REPLICA IDENTITY DEFAULT",
            part->sql_name);
    }

    for (size_t i = 0; s->lists_columns && i < identity.count; i++) {
        const char *name = pg_column_numbered(part, identity.at[i])->name;
        if (is_mirrored(s, pg_column_named(s->table, name))) continue;
        return FOUND(out, OBSTACLE_IN_SETUP, "column '%s' is part of its replica identity, so it cannot be excluded",
                     name);
    }
    return false;
}

static bool find_in_part(const subject *s, const pg_table *part, obstacle *out) {
    if (part->kind == PG_FOREIGN_TABLE) return FOUND(out, OBSTACLE_IN_TABLE, "%s is a foreign table", part->sql_name);
    if (!part->is_logged)
        return FOUND(out, OBSTACLE_IN_TABLE, "it is unlogged; to mirror it, run: ALTER TABLE %s SET LOGGED",
                     part->sql_name);
    return find_in_identity(s, part, out);
}

static bool find_in_rights(const subject *s, const pg_table *part, obstacle *out) {
    const char *user = s->catalog->sql_user;
    if (!part->is_owned && !part->publication_entry)
        return FOUND(out, OBSTACLE_IN_SETUP, "only a table's owner can publish it; run: GRANT %s TO %s",
                     part->sql_owner, user);
    if (!part->is_reachable)
        return FOUND(out, OBSTACLE_IN_SETUP, "the role cannot use its schema; run: GRANT USAGE ON SCHEMA %s TO %s",
                     part->sql_schema, user);

    for (const pg_column *column = part->columns; column < part->columns + part->num_columns; column++) {
        if (column->is_readable || !is_mirrored(s, pg_column_named(s->table, column->name))) continue;
        return FOUND(out, OBSTACLE_IN_SETUP, "the role cannot read it; run: GRANT SELECT ON %s TO %s", part->sql_name,
                     user);
    }
    if (part->hides_rows)
        return FOUND(out, OBSTACLE_IN_SETUP, "row security would hide rows from the copy; run: ALTER ROLE %s BYPASSRLS",
                     user);
    return false;
}

parka_status obstacle_find(mem_pool *mem, const pg_catalog *catalog, const pg_table *table,
                           const table_choices *choices, obstacle *out, parka_error *err) {
    subject s = {catalog, table, choices, definition_key_of(catalog, table),
                 obstacle_needs_column_list(catalog, table, choices)};
    table_parts parts = {.mem = mem};
    out->kind = OBSTACLE_NONE;
    definition_list_parts(table, &parts);
    parka_status rc = VEC_STATUS(&parts, err);

    bool found = find_in_exclusions(&s, out) || find_in_columns(&s, out);
    for (size_t i = 0; !found && i < parts.count; i++) found = find_in_part(&s, parts.at[i], out);
    for (size_t i = 0; !found && i < parts.count; i++) found = find_in_rights(&s, parts.at[i], out);
    VEC_CLEAR(&parts);
    return rc;
}
