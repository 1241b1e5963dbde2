/* Copies resolved rows to the spools of the files that they go to, in one pass over the input. */
#pragma once

#include "write/job.h"

typedef struct {
    spool *edits;
    uint32_t row, position;
    edit_kind kind;
} row_placement;

/* `run_ends` is as dedupe_rows gave it, and `is_new` has a byte for each row. */
parka_status place_rows(write_job *job, const spool *rows, const buf *run_ends, const buf *placements,
                        const uint8_t *is_new, spool *new_rows, parka_error *err);
