/* A checkpoint is the whole of one version as a Parquet file, with a row for each action that still counts. A reader
 * starts from the latest one, and replays only the commits after it. We write the "classic" kind, which all can read.
 * It has no `remove` actions: they would only serve the vacuum, which the table forbids. */
#pragma once

#include "publish/delta/memo.h"

/* Loads all of the version's files, whose memos must be filled. Appends the checkpoint to `out`. */
parka_status delta_checkpoint_encode(pub_version *version, const delta_table_memo *table, buf *out,
                                     uint64_t *out_num_files, parka_error *err);

/* The rows that are no files: the protocol and the metadata. */
#define DELTA_CHECKPOINT_OTHER_ROWS 2
