/* Which base row each row of a Parquet log block replaces, so that a reader need not search the base file for its keys.
 *
 * It is a note of parka's own in the block's footer, because Spark misreads Hudi's record positions on Parquet blocks.
 * The value is the base file's name, a slash, and base64 of each position's zigzag difference from the one before. */
#pragma once

#include "util/buf.h"

#define LOG_TARGETS_KEY "parka.base.rows"

/* Appends the note to `out`. */
parka_status log_targets_format(const char *base_name, const uint32_t *positions, size_t count, buf *out,
                                parka_error *err);
/* Fills `positions` with `count` of them. `*found` is false if the note is about another file. */
parka_status log_targets_parse(mem_pool *mem, span note, const char *base_name, uint64_t base_rows, uint32_t *positions,
                               size_t count, bool *found, parka_error *err);
