/* Loads the log blocks of a file slice, in the order in which they apply. It leaves out the blocks that do not
 * count: those of commits that the slice does not see, those that a rollback block cancels, and those that another
 * engine's log compaction wrote. A block that a crash tore is passed over, unless a commit claims it. */
#pragma once

#include "read/slice/data_file.h"
#include "table/timeline/time/instant_time.h"

typedef struct {
    const view_file *file;
    log_block block;
    tl_time instant;
    bool partial;        /* It holds only some columns, and the rest come from the older row. */
    data_file rows;      /* Zeroed for a delete block. */
    size_t first, count; /* Its rows among all of the slice's log rows; set by the merge. */
} slice_block;

typedef struct {
    size_t count;
    slice_block *at;
    size_t num_files;
    buf *files;    /* For each log, its bytes if it was read into memory. */
    arena headers; /* What the blocks of the other logs borrow from. */
} slice_blocks;

/* Reads the logs into memory as far as there is room, and the rest on demand. With `few_rows`, the larger logs on a
 * local disk are read on demand too. The caller clears `out` even after a failure. */
parka_status log_blocks_load(const read_context *context, const view_slice *slice, bool few_rows, slice_blocks *out,
                             parka_error *err);
void log_blocks_clear(slice_blocks *blocks);

/* Lists the blocks of one file. If `in_memory` is set or a block is torn, the file is read into `bytes` and the
 * blocks borrow from that. Otherwise their headers are copied into `a`, and their content is read on demand. */
parka_status log_blocks_of_file(const read_context *context, const char *partition, const char *name, bool in_memory,
                                arena *a, buf *bytes, log_block_list *blocks, uint64_t *out_size, parka_error *err);
