/* What the column statistics of a partition's files add up to. A commit only widens a partition's statistics, so they
 * would keep a deleted value for ever. A compaction narrows them again, to the files that have not been cleaned. */
#pragma once

#include "column/keys/keymap.h"
#include "metadata/records/records.h"
#include "metadata/snapshot.h"

typedef struct {
    arena a;
    keymap keys;       /* Those of the partition statistics. */
    buf sums;          /* One for each of `keys`. */
    keymap partitions; /* By name. */
    buf listed_files;  /* For each of `partitions`, a uint64 that stands for the set of its files. */
} mdt_file_bounds;

/* Reads the whole of `files` and `column_stats`. The caller clears `out` even after a failure. */
parka_status mdt_file_bounds_load(const mdt_snapshot *snapshot, mdt_file_bounds *out, parka_error *err);
void mdt_file_bounds_clear(mdt_file_bounds *bounds); /* Accepts a zeroed one. */

/* Replaces the partition statistics of `key` by those of its files, if every file has statistics of the same type.
 * `stats` then borrows from `bounds`. */
parka_status mdt_file_bounds_narrow(mdt_file_bounds *bounds, span key, mdt_stats *stats, parka_error *err);
