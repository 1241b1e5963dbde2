/* The part of a log block that the merge looks at. */
#pragma once

#include "read/slice/log_blocks.h"

typedef struct {
    col_array keys, orders;
    buf live;      /* A byte for each row: 0 for a delete. */
    buf unordered; /* A byte for each row: it goes by commit order. */
} log_block_keys;

/* The caller clears `out` even after a failure. */
parka_status log_keys_read(const read_context *context, const slice_block *block, log_block_keys *out,
                           parka_error *err);
void log_keys_clear(log_block_keys *block_keys);
