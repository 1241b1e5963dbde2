/* Works out the statistics of data files for the `column_stats` and `partition_stats` indexes. They come from a file's
 * footer where it has them, and otherwise from its rows. Every indexed column gets bounds, because Spark takes a column
 * without bounds for one without values, and skips the file. */
#pragma once

#include "commit/metadata/files.h"
#include "metadata/definitions.h"
#include "metadata/records/records.h"
#include "table/context.h"

typedef struct {
    const char *partition;
    mdt_stats *columns; /* One for each indexed column. */
} partition_summary;

typedef struct {
    size_t count;
    partition_summary *at;
} partition_summaries;

/* Adds each file's rows to `edits`, unless that is NULL, and sums up each partition in `a`. A committed file that has
 * been cleaned meanwhile is passed over. */
parka_status column_stats_gather(const read_context *context, const mdt_columns *columns, const mdt_files *files,
                                 mdt_edits *edits, arena *a, partition_summaries *out, parka_error *err);

/* Adds the rows of `partition_stats`. */
parka_status column_stats_add_summaries(const mdt_columns *columns, const partition_summaries *summaries, mem_pool *mem,
                                        mdt_edits *edits, parka_error *err);
/* Deletes the rows of the files from `column_stats`. */
parka_status column_stats_delete(const mdt_columns *columns, const mdt_files *files, mem_pool *mem, mdt_edits *edits,
                                 parka_error *err);
