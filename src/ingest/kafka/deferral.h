/* Defers some of a batch's messages to a later commit. A partition is always cut at one offset, and is then fetched
 * again from there.
 *
 * The main reason is a change of a row's key, which Debezium sends as a delete and an insert, often in different
 * partitions. If the insert has gaps (see gaps.h), only the row that the delete removes can fill them. So the two must
 * go into one commit, and whichever comes first waits for the other. */
#pragma once

#include "ingest/kafka/batch.h"

/* Defers the halves of key changes whose other half has not come yet. Also defers the message `first` and all that came
 * after it, unless `first` is COL_ABSENT. With `must_progress` it defers nothing if it would otherwise defer all.
 * `out_count` gets the number of deferred messages. */
parka_status deferral_cut(kafka_batch *batch, kafka_offsets *offsets, size_t first, bool must_progress,
                          size_t *out_count, parka_error *err);

/* Sets `partner` in each of the batch's changes. */
void deferral_pair(kafka_batch *batch);
