/* Hot keys. Splitting by hash cannot divide the rows of one key, so a shard in which a few keys repeat many times is
 * thinned out first, with memory only for each key. */
#pragma once

#include "write/staged_input.h"

/* Whether `rows` have at most `most_keys` keys. It stops reading once they have more. */
parka_status repeats_have_few_keys(const staged_input *staged, const spool *rows, size_t most_keys, bool *out,
                                   parka_error *err);

/* Fills `out` with at most two rows for each key, which dedupe_rows reduces to the same winner as all of `rows`. It
 * refuses what dedupe_rows would, and `out_late` gets the number of rows that lost when they came. */
parka_status repeats_thin_out(const staged_input *staged, const spool *rows, spool *out, size_t *out_late,
                              parka_error *err);
