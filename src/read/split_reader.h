/* Runs one task of a plan: it is opened once, and its parts may then be read by different threads at once. */
#pragma once

#include "column/spool.h"
#include "read/changes/cdc_files.h"
#include "read/plan/plan.h"

typedef struct {
    const read_plan *plan;
    const scan_split *task;
    size_t num_parts;
    slice_reader slice;
    cdc_files logged;
    change_set changes;
    col_array rows; /* Of a task that finds removed, replaced or unstamped rows. */
    spill_area spill;
    spool spilled; /* The batches of a comparison that had to be made in shards. */
} split_reader;

/* `context` is the plan's, but for its counts. The caller closes `out` even after a failure. */
parka_status split_reader_open(const read_plan *plan, const read_context *context, const scan_split *task,
                               split_reader *out, parka_error *err);
/* Gives the cursor's next batch, of the query's schema or zeroed. Each part is read once. */
parka_status split_reader_read(split_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err);
void split_reader_close(split_reader *reader);
