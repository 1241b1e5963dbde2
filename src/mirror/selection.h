/* Which tables and columns a mirror's options choose.
 *
 * A pattern is up to three parts between dots, each with the shell's wildcards, and matches in any case. A list of
 * patterns has commas between them.
 *
 *   table   schema.table   and in the excluded ones also   table.column   schema.table.column */
#pragma once

#include "mirror/state.h"

/* Whether any of the patterns matches the table. */
bool selection_matches(const char *patterns, const char *schema, const char *name);
bool selection_has_table(const mirror_state *state, const char *schema, const char *name);

/* The choices for a table, which live in `a` and in `table`. Adds the columns that the patterns exclude to those that
 * the state remembers. */
parka_status selection_choose(mirror_state *state, const pg_table *source, const mirror_table *table, arena *a,
                              table_choices *out, parka_error *err);

/* Refuses an excluding pattern that matches nothing, since a typing mistake there would leak a column. */
parka_status selection_check_excluded(const char *patterns, const pg_catalog *catalog, parka_error *err);
