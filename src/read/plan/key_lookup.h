/* Works out which keys a query asks for, either as a lookup or by equality tests in its filter, and which file
 * groups may hold them. */
#pragma once

#include "index/lookup.h"
#include "read/plan/plan.h"

/* Sets the selection's keys from `key_rows`, a batch of the key columns, or if that is NULL from its filter. */
parka_status key_lookup_settle(read_plan *plan, const col_array *key_rows, parka_error *err);

/* Asks the table's index which file groups may hold the keys. The caller clears `out` even after a failure. */
parka_status key_lookup_route(read_plan *plan, const tbl_view *view, index_lookup *out, parka_error *err);
/* Sets `*out` to whether the file group may hold a wanted key. If the index says which keys, the split is limited to
 * them. */
parka_status key_lookup_admits(read_plan *plan, const index_lookup *routes, const view_file_group *file_group,
                               scan_split *split, bool *out, parka_error *err);

void key_lookup_clear(read_plan *plan);
