/* Reads one split of a plan, and gives batches of the query's schema. A split is opened once, which merges or
 * compares its slices. Different threads may then read its parts at once. */
#pragma once

#include "column/spool.h"
#include "read/changes/cdc_files.h"
#include "read/plan/plan.h"

typedef struct {
    const read_plan *plan;
    const scan_split *split;
    size_t num_parts;

    /* The kind of split decides which one of these four is used. */
    slice_reader slice;
    cdc_files logged;
    change_set changes;
    col_array rows; /* Removed, replaced or unstamped rows. */

    /* A comparison that had to be made in shards leaves its finished batches here instead. */
    spill_area spill;
    spool spilled; /* The batches of a comparison that had to be made in shards. */
} split_reader;

/* `context` is the plan's, except that it may have its own counts. The caller closes `out` even after a failure. */
parka_status split_reader_open(const read_plan *plan, const read_context *context, const scan_split *split,
                               split_reader *out, parka_error *err);
/* Gives the cursor's next batch, of the query's schema or zeroed. Each part is read once. */
parka_status split_reader_read(split_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err);
void split_reader_close(split_reader *reader);
