/* Loads the log blocks of a file slice, in the order in which they apply. It leaves out the blocks that do not
 * count: those of commits that the slice does not see, those that a rollback block cancels, and those that another
 * engine's log compaction wrote. A block that a crash tore is passed over, unless a commit claims it. */
#pragma once

#include "read/slice/data_file.h"
#include "table/timeline/time/instant_time.h"

/* One of the slice's logs. */
typedef struct {
    buf bytes;                 /* If it was read into memory. */
    struct cached_log *cached; /* What the handle keeps of it (read/slice/cached_logs.h), or NULL. */
    size_t num_blocks;         /* That the file has, or 0 if it may not be cached. */
} slice_log;

typedef struct {
    const view_file *file;
    slice_log *log;
    const struct cached_block *cached; /* Its keys, or NULL. */
    log_block block;
    tl_time instant;
    bool partial;        /* It holds only some columns, and the rest come from the older row. */
    data_file rows;      /* Zeroed for a delete block, and for one from the cache until log_blocks_open. */
    size_t first, count; /* Its rows among all of the slice's log rows; set by the merge. */
} slice_block;

typedef struct {
    size_t count;
    slice_block *at;
    size_t num_logs;
    slice_log *logs;
    arena headers;      /* What the blocks of logs that are not in memory borrow from. */
    uint64_t signature; /* Of the cached keys. */
} slice_blocks;

/* What the blocks are loaded for. */
typedef enum {
    LOGS_FOR_ALL_ROWS,
    LOGS_FOR_FEW_ROWS, /* The larger logs on a local disk are read on demand. */
    LOGS_FROM_CACHE,   /* So too, and a log whose keys the handle has kept is not read at all. */
} log_use;

/* Reads the logs into memory as far as there is room, and the rest on demand. The caller clears `out` even after a
 * failure. */
parka_status log_blocks_load(const read_context *context, const view_slice *slice, log_use use, slice_blocks *out,
                             parka_error *err);
/* Drops the blocks whose byte in `is_needed` is 0, and opens the rows of the others. */
parka_status log_blocks_open(const read_context *context, slice_blocks *blocks, const uint8_t *is_needed,
                             parka_error *err);
void log_blocks_clear(slice_blocks *blocks);

/* An estimate, since a delete block does not state its number of rows. */
uint64_t slice_block_estimate_rows(const slice_block *block);

/* Lists the blocks of one file. If `in_memory` is set or a block is torn, the file is read into `bytes` and the
 * blocks borrow from that. Otherwise their headers are copied into `a`, and their content is read on demand. */
parka_status log_blocks_of_file(const read_context *context, const char *partition, const char *name, bool in_memory,
                                arena *a, buf *bytes, log_block_list *blocks, uint64_t *out_size, parka_error *err);
