/* The parts of verify_metadata. Each compares some indexes of an intact metadata table with the data files. */
#pragma once

#include "health/verify.h"
#include "metadata/snapshot.h"

#define METADATA_DIFFERS "metadata_differs"

/* The record index and the secondary indexes. `num_rows` has, for each index of the snapshot, how many rows it holds.
 */
parka_status verify_row_indexes(verify_job *job, const mdt_snapshot *snapshot, const uint64_t *num_rows,
                                parka_error *err);
/* The statistics, the bloom filters and the expression indexes. */
parka_status verify_file_indexes(verify_job *job, const mdt_snapshot *snapshot, parka_error *err);
