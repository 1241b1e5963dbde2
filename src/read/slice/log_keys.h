/* Reads from a log block just what the merge needs of each row: its key, its ordering value, and whether it is a
 * delete. */
#pragma once

#include "read/slice/log_blocks.h"

typedef struct {
    col_array keys, orders; /* `orders` is zeroed if the table has no ordering field. */
    buf live;               /* A byte for each row: 0 for a delete. */
    buf unordered;          /* A byte for each row: 1 if it has no ordering value, and so goes by commit order. */
} log_block_keys;

/* The caller clears `out` even after a failure. */
parka_status log_keys_read(const read_context *context, const slice_block *block, log_block_keys *out,
                           parka_error *err);
void log_keys_clear(log_block_keys *block_keys);
