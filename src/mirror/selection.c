#include "mirror/selection.h"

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
static bool matches_column(const pattern *p, const pg_table *table, const pg_column *column) {
    return p->count > 1 && (p->count == MOST_PARTS || strcmp(p->parts[1], "*") != 0) &&
           matches_end(p, (const char *[]){table->schema, table->name, column->name}, MOST_PARTS);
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

static bool is_excluded(const char *patterns, const pg_table *table, const pg_column *column) {
    for (pattern p; take_pattern(&patterns, &p);) {
        if (matches_column(&p, table, column)) return true;
    }
    return false;
}

static bool has_number(const json_t *numbers, int number) {
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        if (json_integer_value(json_array_get(numbers, i)) == number) return true;
    }
    return false;
}

parka_status selection_choose(mirror_state *state, const pg_table *source, const mirror_table *table, arena *a,
                              table_choices *out, parka_error *err) {
    *out = (table_choices){.text_columns = table->text_columns, .is_keyless = table->is_keyless};
    if (!*state->excluded) return PARKA_OK;

    char oid[16];
    (void)snprintf(oid, sizeof oid, "%" PRIu32, source->oid);
    const json_t *remembered = json_object_get(state->excluded_columns, oid);
    TRY(ARENA_NEW(a, out->excluded.at, source->num_columns + 1, err));
    for (const pg_column *column = source->columns; column < source->columns + source->num_columns; column++) {
        if (has_number(remembered, column->number) || is_excluded(state->excluded, source, column))
            out->excluded.at[out->excluded.count++] = column->number;
    }
    if (!out->excluded.count) return PARKA_OK;

    json_t *numbers = json_array();
    for (size_t i = 0; i < out->excluded.count; i++)
        numbers = json_with_item(numbers, json_integer(out->excluded.at[i]));
    return json_object_set_new(state->excluded_columns, oid, numbers) ? err_memory(err) : PARKA_OK;
}

static bool matches_anything(const pattern *p, const pg_catalog *catalog) {
    for (const pg_table *table = catalog->tables; table < catalog->tables + catalog->num_tables; table++) {
        if (table->parent) continue;
        if (selection_matches(p->text, table->schema, table->name)) return true;
        for (size_t i = 0; i < table->num_columns; i++) {
            if (matches_column(p, table, &table->columns[i])) return true;
        }
    }
    return false;
}

parka_status selection_check_excluded(const char *patterns, const pg_catalog *catalog, parka_error *err) {
    for (pattern p; take_pattern(&patterns, &p);) {
        /* With a wildcard at its end it may well be meant for tables that are yet to come. */
        if (matches_anything(&p, catalog) || (p.count && p.count < MOST_PARTS && text_ends(p.text, "*"))) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "'%s' excludes nothing; name a table as schema.table, and a column as schema.table.column",
                       p.text);
    }
    return PARKA_OK;
}
