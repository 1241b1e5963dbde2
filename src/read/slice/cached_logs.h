/* What a handle keeps of a log for searches for keys: its blocks' headers, and their keys with a hash table over them
 * (table/file_cache.h). A search then opens only the blocks whose rows it gives. Which blocks count is not kept, but
 * decided each time. */
#pragma once

#include "column/keys/chains.h"
#include "column/keys/wanted.h"
#include "read/slice/log_keys.h"
#include "table/file_cache.h"

typedef struct cached_block {
    log_block block; /* Its content is neither in memory nor in a `file`, but its size and offset are set. */
    log_block_keys keys;
    uint32_t *hashes; /* Of each row's key. */
    key_chains chains;
} cached_block;

typedef struct cached_log {
    cached_item item;
    arena headers;
    size_t count;
    cached_block *blocks;
} cached_log;

/* For the caller to release, or NULL. */
cached_log *cached_log_find(const read_context *context, const view_file *file, uint64_t signature);

/* Reads and keeps the keys of those logs that the cache lacks, as far as there is room, and sets `cached` in their
 * blocks. */
parka_status cached_logs_add(const read_context *context, slice_blocks *blocks, parka_error *err);

/* Lists the block's rows that have a wanted key. They rise. `rows` needs room for every row. */
parka_status cached_block_find(const cached_block *block, wanted_keys *wanted, uint32_t *rows, size_t *out_count,
                               parka_error *err);
