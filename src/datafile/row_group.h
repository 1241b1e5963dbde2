/* Encodes one row group of a base file, its columns side by side. Several threads may do so for one file at once. */
#pragma once

#include "format/parquet/rewrite.h"
#include "index/bloom_write.h"

typedef struct base_file base_file;

/* Starts zeroed, and is cleared even after a failure. */
typedef struct {
    size_t rows, num_chunks;
    pq_chunk **chunks;  /* The record key's may also stand for the key column. */
    bool lost_rows;     /* It was patched, and some of its rows were deleted. */
    bloom_builder keys; /* The keys that the old file did not have; or all keys, if it lost rows. */
} encoded_row_group;

/* Encodes `rows`. Unless `staged`, they are a sparse batch of the full schema, whose commit times, sequence numbers and
 * keys are kept. */
parka_status row_group_of_rows(const base_file *file, const col_array *rows, bool staged, int64_t first_row,
                               encoded_row_group *out, parka_error *err);
/* Patches a row group of `file->old`. `edits->values` holds staged rows, and `appended` has a copy of those that the
 * edits append. */
parka_status row_group_patched(const base_file *file, size_t row_group, const pq_edits *edits,
                               const col_array *appended, encoded_row_group *out, parka_error *err);
/* The same, where `edits->values` is a sparse batch of the full schema, whose commit times are kept. */
parka_status row_group_merged(const base_file *file, size_t row_group, const pq_edits *edits, encoded_row_group *out,
                              parka_error *err);
/* Adds to `keys` the record keys of a row group of `file->old`, but for the rows that `edits` deletes. */
parka_status row_group_add_old_keys(const base_file *file, size_t row_group, const pq_edits *edits, bloom_builder *keys,
                                    parka_error *err);
void row_group_clear(encoded_row_group *row_group);
