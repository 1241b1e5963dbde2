/* The writer's side of schema-on-read: ids for new fields, and the history that goes with each commit. */
#pragma once

#include "table/schema/schema.h"

/* Gives the history with a further version in which `table`'s columns have grown to `columns`, or the same history if
 * they are alike. PARKA_UNSUPPORTED if the table has a column without an id. */
parka_status field_ids_evolve(const tbl_state *state, const tbl_schema *table, const col_field *columns, arena *a,
                              const schema_history **out, parka_error *err);

/* Under the lock: stores the history for the commit `instant`, since Spark looks for it only beside active commits.
 * Gives the commit's `latest_schema`. `completed` is for the file's name. */
parka_status field_ids_store(const tbl_state *fresh, const schema_history *history, const char *instant,
                             const char *completed, arena *a, const char **out, parka_error *err);
