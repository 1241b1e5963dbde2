/* The log blocks of a slice that count, in the order in which they apply. */
#pragma once

#include "read/stored.h"
#include "table/instant_time.h"

typedef struct {
    const view_file *file;
    log_block block;
    tl_time instant;
    bool partial;        /* It holds only some columns, and the rest come from the older row. */
    stored_rows rows;    /* Of a data block. */
    size_t first, count; /* Its rows among all of the slice's log rows; set by the merge. */
} slice_block;

typedef struct {
    size_t count;
    slice_block *at;
    size_t num_files;
    buf *files;
} slice_blocks;

/* Reads the logs into memory. The caller clears `out` even after a failure. */
parka_status blocks_load(const read_context *context, const view_slice *slice, slice_blocks *out, parka_error *err);
void blocks_clear(slice_blocks *blocks);

/* Appends a whole file of the partition to `out`. */
parka_status blocks_read_file(const read_context *context, const char *partition, const char *name, buf *out,
                              parka_error *err);
