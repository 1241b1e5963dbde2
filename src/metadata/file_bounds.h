/* Adds up the column statistics of each partition's files. A commit can only widen a partition's statistics, so they
 * would keep a deleted value for ever. A compaction of the metadata table uses these sums to narrow them again, to
 * the files that have not been cleaned. */
#pragma once

#include "column/keys/keymap.h"
#include "metadata/records/records.h"
#include "metadata/snapshot.h"
#include "util/vec.h"

/* The statistics of one column, over the files of one partition. */
typedef struct {
    mdt_stats stats;
    uint64_t files; /* The sum of the hashes of their names, which stands for the set of files. */
    bool unusable;  /* The files' types differ, or Spark gave no bounds for a file that has values. */
} mdt_file_sum;

typedef struct {
    arena a;
    keymap keys;                /* Those of the partition statistics. */
    VEC(mdt_file_sum) sums;     /* One for each of `keys`. */
    keymap partitions;          /* By name. */
    VEC(uint64_t) listed_files; /* For each of `partitions`, the sum of the hashes of its files' names. */
} mdt_file_bounds;

/* Reads the whole of `files` and `column_stats`. The caller clears `out` even after a failure. */
parka_status mdt_file_bounds_load(const mdt_snapshot *snapshot, mdt_file_bounds *out, parka_error *err);
void mdt_file_bounds_clear(mdt_file_bounds *bounds); /* Accepts a zeroed one. */

/* Replaces the partition statistics of `key` by those of its files, if every file has statistics of the same type.
 * `stats` then borrows from `bounds`. */
parka_status mdt_file_bounds_narrow(mdt_file_bounds *bounds, span key, mdt_stats *stats, parka_error *err);
