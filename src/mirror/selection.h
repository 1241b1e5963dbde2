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

/* The choices for a table, which live in `a` and in `table`. */
parka_status selection_choose(const mirror_state *state, const pg_catalog *catalog, const pg_table *source,
                              const mirror_table *table, arena *a, table_choices *out, parka_error *err);
/* Whether a column that the stream has sent under this name must not be stored. The server sends a column until the
 * mirror has seen that it is excluded. */
bool selection_hides_sent(const mirror_state *state, const pg_catalog *catalog, const mirror_table *table,
                          const char *column);

/* Notes what each pattern excludes now. That stays excluded for as long as the pattern is given, even if it is renamed,
 * moved or detached. */
parka_status selection_remember(mirror_state *state, const pg_catalog *catalog, parka_error *err);
/* For a move to another database, where only the names still hold. */
void selection_forget_ids(mirror_state *state);

/* Refuses an excluding pattern that matches nothing, since a typing mistake there would leak a column. */
parka_status selection_check_excluded(const mirror_state *state, const char *patterns, const pg_catalog *catalog,
                                      parka_error *err);
