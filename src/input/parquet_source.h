/* One Parquet input file as a stream of batches, decoded ahead on a thread pool. */
#pragma once

#include "column/source.h"
#include "util/io.h"
#include "util/pool.h"

/* Reads a Parquet file as `schema`, whose columns it has in any order, and starts decoding at once with about
 * `budget_bytes`. Messages and `locate` leave the file's name to the caller. Everything passed must outlive the source.
 */
parka_status parquet_source_open(mem_pool *mem, thread_pool *pool, io_input *input, const col_field *schema,
                                 size_t budget_bytes, col_source **out, parka_error *err);
