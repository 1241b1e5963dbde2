/* Overwrites partitions with their own rows. The rows then lie in new file groups, and depend on no earlier commit,
 * which is how a repair frees a table from commits that it cannot keep. Tombstones stay. */
#pragma once

#include "table/config/options.h"
#include "table/files/view.h"

typedef struct {
    text_list partitions; /* Sorted, and each once. */
    size_t num_slices;
    const view_slice *slices; /* Where the rows come from. Of two rows of a key that tie, the later one stays. */
    bool passes_over_future;
} reload_plan;

/* The slices are of `state`. PARKA_CONFLICT if another commit has changed those partitions since. */
parka_status reload_partitions(parka_table *table, tbl_state *state, const parka_service_options *call,
                               const reload_plan *plan, parka_commit *out, parka_error *err);
