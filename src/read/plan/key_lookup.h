/* The keys that a query asks for, as a lookup or by an equality filter, and the file groups that may hold them. */
#pragma once

#include "index/lookup.h"
#include "read/plan/plan.h"

/* Sets the selection's keys from `key_rows`, a batch of the key columns, or if that is NULL from its filter. */
parka_status key_lookup_settle(read_plan *plan, const col_array *key_rows, parka_error *err);

/* Asks the table's index. The caller clears `out` even after a failure. */
parka_status key_lookup_route(read_plan *plan, const tbl_view *view, index_lookup *out, parka_error *err);
/* Whether the group may hold a wanted key. If it may hold only some, they become the task's. */
parka_status key_lookup_admits(read_plan *plan, const index_lookup *routes, const view_group *group, scan_split *task,
                               bool *out, parka_error *err);

void key_lookup_clear(read_plan *plan);
