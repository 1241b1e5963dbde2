/* The log blocks of a slice that count, in the order in which they apply. */
#pragma once

#include "read/slice/data_file.h"
#include "table/timeline/time/instant_time.h"

typedef struct {
    const view_file *file;
    log_block block;
    tl_time instant;
    bool partial;        /* It holds only some columns, and the rest come from the older row. */
    data_file rows;      /* Of a data block. */
    size_t first, count; /* Its rows among all of the slice's log rows; set by the merge. */
} slice_block;

typedef struct {
    size_t count;
    slice_block *at;
    size_t num_files;
    buf *files; /* The bytes of those that are held. */
    arena headers;
} slice_blocks;

/* Holds the logs in memory as far as there is room, and leaves the rest in their files. So it does with the larger ones
 * on a local disk if the caller wants `few_rows`. The caller clears `out` even after a failure. */
parka_status log_blocks_load(const read_context *context, const view_slice *slice, bool few_rows, slice_blocks *out,
                             parka_error *err);
void log_blocks_clear(slice_blocks *blocks);

/* Fills `blocks` with the log_blocks of a file. They borrow from `bytes` if it is to be `held`, or
 * has a torn block, and otherwise from `a`. */
parka_status log_blocks_of_file(const read_context *context, const char *partition, const char *name, bool held,
                                arena *a, buf *bytes, buf *blocks, uint64_t *out_size, parka_error *err);
