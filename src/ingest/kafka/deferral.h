/* Leaves some of the batch's messages for a later commit. A partition is always cut at one offset, and is then
 * fetched again from there.
 *
 * A change of a row's key is a delete and an insert, often in different partitions. If the insert has gaps, only the
 * row that the delete removes can fill them. So the two go into one commit, and whichever comes first waits for the
 * other. */
#pragma once

#include "ingest/kafka/batch.h"

/* Defers the halves of key changes that are incomplete, and with them the message `first` and all that came after it.
 * `first` may be COL_ABSENT. With `must_progress` it defers nothing rather than all. Gives how many it deferred. */
parka_status deferral_cut(kafka_batch *batch, kafka_offsets *positions, size_t first, bool must_progress,
                          size_t *out_count, parka_error *err);

/* Sets `partner` in each of the batch's changes. */
void deferral_pair(kafka_batch *batch);
