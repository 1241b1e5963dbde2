/* Opens base files and log blocks for a search for keys, with the footers that the handle has kept
 * (table/file_cache.h). */
#pragma once

#include "read/slice/data_file.h"
#include "table/file_cache.h"

/* A parsed footer. For a base file it also has what decides whether its keys are worth keeping. */
typedef struct {
    cached_item item;
    pq_file *parquet; /* Without an input. */
    uint64_t first_epoch;
    atomic_uint_least64_t rows_compared;
    atomic_bool is_claimed; /* A thread is reading its keys, or they cannot be kept. */
} cached_footer;

/* Whether searches in this context use the caches of keys. */
bool cached_files_are_used(const read_context *context);

/* A hash of all that decides which keys, ordering values and deletes the context finds in a file. It is the same in
 * every process, and survives a change to other columns. */
uint64_t cached_keys_signature(const read_context *context);

/* For the caller to release, or NULL. */
cached_footer *cached_footer_of_base(const read_context *context, const view_file *file);

/* Whether it is likely enough that keeping the keys of its logs pays: an earlier operation has searched it, or the
 * handle was opened to be written to. */
bool cached_slice_will_be_searched_again(const read_context *context, const view_slice *slice);

/* As data_file_open_base and data_file_open_block. A base file whose footer was kept is not touched until it is read.
 */
parka_status cached_open_base(const read_context *context, const view_file *file, data_file *out, parka_error *err);
parka_status cached_open_block(const read_context *context, const view_file *file, const log_block *block,
                               const char *instant, data_file *out, parka_error *err);
