/* The part of a log block that the merge looks at. */
#pragma once

#include "read/slice/log_blocks.h"

typedef struct {
    col_array keys, orders;
    buf live;      /* A byte for each row: 0 for a delete. */
    buf unordered; /* A byte for each row: it goes by commit order. */
} block_heads;

/* The caller clears `out` even after a failure. */
parka_status heads_read(const read_context *context, const slice_block *block, block_heads *out, parka_error *err);
void heads_clear(block_heads *heads);
