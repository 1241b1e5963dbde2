#include "mirror/selection.h"

#include <ctype.h>
#include <fnmatch.h>

#include "util/encoding/json.h"

enum { MOST_PARTS = 3, PATTERN_SIZE = 512 };

typedef struct {
    char text[PATTERN_SIZE], cut[PATTERN_SIZE];
    const char *parts[MOST_PARTS];
    size_t count;
} pattern;

/* Takes the first pattern of a list. One with too many parts has none, and matches nothing. */
static bool take_pattern(const char **list, pattern *out) {
    const char *start = *list + strspn(*list, ", ");
    size_t size = strcspn(start, ",");
    *list = start + size;
    while (size && start[size - 1] == ' ') size--;
    (void)snprintf(out->text, sizeof out->text, "%.*s", (int)size, start);

    /* Names are often copied from SQL, with their quotes. */
    char *into = out->cut;
    bool is_quoted = false;
    out->parts[0] = into;
    out->count = 1;
    for (const char *at = out->text; *at && out->count; at++) {
        if (*at == '"') {
            is_quoted = !is_quoted;
        } else if (*at != '.' || is_quoted) {
            *into++ = *at;
        } else if (out->count == MOST_PARTS) {
            out->count = 0;
        } else {
            *into++ = 0;
            out->parts[out->count++] = into;
        }
    }
    *into = 0;
    return size > 0;
}

/* Whether the pattern's parts match the last of `names`. */
static bool matches_end(const pattern *p, const char *const *names, size_t count) {
    if (!p->count || p->count > count) return false;
    for (size_t i = 0; i < p->count; i++) {
        const char *name = names[count - p->count + i];
        if (strcmp(p->parts[i], name) != 0 && fnmatch(p->parts[i], name, FNM_CASEFOLD)) return false;
    }
    return true;
}

static bool matches_table(const pattern *p, const char *schema, const char *name) {
    return matches_end(p, (const char *[]){schema, name}, 2);
}

/* "audit.*" means a schema's tables, and not every column of a table that happens to be called audit. */
static bool matches_column(const pattern *p, const char *schema, const char *table, const char *column) {
    return p->count > 1 && (p->count == MOST_PARTS || strcmp(p->parts[1], "*") != 0) &&
           matches_end(p, (const char *[]){schema, table, column}, MOST_PARTS);
}

bool selection_matches(const char *patterns, const char *schema, const char *name) {
    for (pattern p; take_pattern(&patterns, &p);) {
        if (matches_table(&p, schema, name)) return true;

        /* As --status shows a name that has a dot in it. */
        size_t size = strlen(schema);
        if (!strncmp(p.text, schema, size) && p.text[size] == '.' && !strcmp(p.text + size + 1, name)) return true;
    }
    return false;
}

bool selection_has_table(const mirror_state *state, const char *schema, const char *name) {
    return (!*state->included || selection_matches(state->included, schema, name)) &&
           !selection_matches(state->excluded, schema, name);
}

/* ---- What a pattern has excluded before ----
 *
 * The state has a set of marks for each pattern. A table or a column is marked by its id, which outlasts a rename, and
 * by its name, which outlasts a move to another cluster. Only an id starts with a digit. */

typedef struct {
    char id[24], name[PATTERN_SIZE];
} mark;

/* Of the table itself if `column` is NULL. */
static mark mark_of(const pg_table *table, const pg_column *column) {
    mark made;
    (void)snprintf(made.id, sizeof made.id, "%" PRIu32 ".%d", table->oid, column ? column->number : 0);
    (void)snprintf(made.name, sizeof made.name, "%s.%s", table->sql_name, column ? column->name : "");
    return made;
}

static const json_t *marks_of(const mirror_state *state, const pattern *p) {
    return json_object_get(state->exclusions, p->text);
}

static bool is_marked(const json_t *marks, const pg_table *table, const pg_column *column) {
    if (!marks) return false;
    mark sought = mark_of(table, column);
    return json_object_get(marks, sought.id) || json_object_get(marks, sought.name);
}

static bool is_marked_in_a_part(const json_t *marks, const pg_table *table, const char *name) {
    const pg_column *column = marks ? pg_column_named(table, name) : NULL;
    if (!column) return false;
    for (const pg_table *part = table->first_partition; part; part = part->next_partition) {
        if (is_marked_in_a_part(marks, part, name)) return true;
    }
    return is_marked(marks, table, column);
}

static bool excludes_column(const pattern *p, const json_t *marks, const pg_catalog *catalog, const pg_table *table,
                            const char *name) {
    if (matches_column(p, table->schema, table->name, name) || is_marked_in_a_part(marks, table, name)) return true;

    /* A query of a table shows the rows of those that inherit from it. */
    for (size_t i = 0; i < table->inherits.count; i++) {
        const pg_table *base = pg_catalog_table(catalog, (uint32_t)table->inherits.at[i]);
        if (base && pg_column_named(base, name) && excludes_column(p, marks, catalog, base, name)) return true;
    }
    return false;
}

static json_t *with_mark(json_t *marks, const pg_table *table, const pg_column *column) {
    mark made = mark_of(table, column);
    return json_with_member(json_with_member(marks, made.id, json_true()), made.name, json_true());
}

/* A partition takes its marks along when it is detached. */
static json_t *with_marks_of_partitions(json_t *marks, const pg_table *table, const pg_column *column) {
    for (const pg_table *part = table->first_partition; part; part = part->next_partition) {
        marks = with_mark(marks, part, column ? pg_column_named(part, column->name) : NULL);
        marks = with_marks_of_partitions(marks, part, column);
    }
    return marks;
}

static json_t *with_marks_of_table(json_t *marks, const pattern *p, const json_t *before, const pg_catalog *catalog,
                                   const pg_table *table) {
    /* A table that "tmp_*" excludes is meant to be mirrored once it has its real name. */
    bool matches = selection_matches(p->text, table->schema, table->name);
    bool is_named = matches && !(p->count && strpbrk(p->parts[p->count - 1], "*?["));
    bool was_marked = is_marked(before, table, NULL);
    if (is_named || was_marked) marks = with_mark(marks, table, NULL);
    if (matches || was_marked) marks = with_marks_of_partitions(marks, table, NULL);

    for (const pg_column *column = table->columns; column < table->columns + table->num_columns; column++) {
        if (excludes_column(p, before, catalog, table, column->name))
            marks = with_marks_of_partitions(with_mark(marks, table, column), table, column);
    }
    return marks;
}

parka_status selection_remember(mirror_state *state, const pg_catalog *catalog, parka_error *err) {
    json_t *exclusions = json_object();
    const char *patterns = state->excluded;
    for (pattern p; take_pattern(&patterns, &p);) {
        json_t *marks = json_object();
        for (const pg_table *table = catalog->tables; table < catalog->tables + catalog->num_tables; table++) {
            if (!table->parent) marks = with_marks_of_table(marks, &p, marks_of(state, &p), catalog, table);
        }
        if (marks && !json_object_size(marks)) json_decref(marks);
        else exclusions = json_with_member(exclusions, p.text, marks);
    }

    if (!exclusions) return err_memory(err);
    json_decref(state->exclusions);
    state->exclusions = exclusions;
    return PARKA_OK;
}

void selection_forget_ids(mirror_state *state) {
    const char *text, *key;
    json_t *marks, *value;
    void *next;
    json_object_foreach(state->exclusions, text, marks) {
        json_object_foreach_safe(marks, next, key, value) {
            if (isdigit((unsigned char)*key)) json_object_del(marks, key);
        }
    }
}

/* ---- Choosing ---- */

static bool is_excluded(const mirror_state *state, const pg_catalog *catalog, const pg_table *table, const char *name) {
    const char *patterns = state->excluded;
    for (pattern p; take_pattern(&patterns, &p);) {
        if (excludes_column(&p, marks_of(state, &p), catalog, table, name)) return true;
    }
    return false;
}

static bool was_excluded(const mirror_state *state, const pg_table *table, const pg_column *column) {
    const char *patterns = state->excluded;
    for (pattern p; take_pattern(&patterns, &p);) {
        if (json_object_get(marks_of(state, &p), mark_of(table, column).id)) return true;
    }
    return false;
}

parka_status selection_choose(const mirror_state *state, const pg_catalog *catalog, const pg_table *source,
                              const mirror_table *table, arena *a, table_choices *out, parka_error *err) {
    const char *patterns = state->excluded;
    *out = (table_choices){.text_columns = table->text_columns, .is_keyless = table->is_keyless};
    if (!*patterns) return PARKA_OK;

    for (pattern p; !out->excluded_by && take_pattern(&patterns, &p);) {
        if (is_marked(marks_of(state, &p), source, NULL) && !(out->excluded_by = arena_strdup(a, p.text)))
            return err_memory(err);
    }

    TRY(ARENA_NEW(a, out->excluded.at, source->num_columns + 1, err));
    for (const pg_column *column = source->columns; column < source->columns + source->num_columns; column++) {
        if (!is_excluded(state, catalog, source, column->name)) continue;
        out->excluded.at[out->excluded.count++] = column->number;
        out->excludes_more |= !was_excluded(state, source, column);
    }
    return PARKA_OK;
}

bool selection_hides_sent(const mirror_state *state, const pg_catalog *catalog, const mirror_table *table,
                          const char *column) {
    const char *patterns = state->excluded;
    for (pattern p; take_pattern(&patterns, &p);) {
        if (matches_column(&p, table->schema, table->name, column)) return true;
    }

    /* A name that the table no longer has may be an earlier one of the column that is now excluded. */
    const pg_table *source = table->definition ? pg_catalog_table(catalog, table->definition->oid) : NULL;
    if (!source) return false;
    return pg_column_named(source, column) ? is_excluded(state, catalog, source, column) : table->may_send_excluded;
}

static bool matches_anything(const pattern *p, const pg_catalog *catalog) {
    for (const pg_table *table = catalog->tables; table < catalog->tables + catalog->num_tables; table++) {
        if (table->parent) continue;
        if (selection_matches(p->text, table->schema, table->name)) return true;
        for (size_t i = 0; i < table->num_columns; i++) {
            if (matches_column(p, table->schema, table->name, table->columns[i].name)) return true;
        }
    }
    return false;
}

parka_status selection_check_excluded(const mirror_state *state, const char *patterns, const pg_catalog *catalog,
                                      parka_error *err) {
    for (pattern p; take_pattern(&patterns, &p);) {
        /* With a wildcard at its end it may well be meant for tables that are yet to come. */
        bool is_for_later = p.count && p.count < MOST_PARTS && text_ends(p.text, "*");
        if (is_for_later || marks_of(state, &p) || matches_anything(&p, catalog)) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "'%s' excludes nothing; name a table as schema.table, and a column as schema.table.column",
                       p.text);
    }
    return PARKA_OK;
}
