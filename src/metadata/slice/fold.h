/* Merges a slice of the metadata table into one base file. */
#pragma once

#include "metadata/snapshot.h"

/* Sets the size and the row count of `stat`. */
parka_status mdt_fold_file_group(const mdt_snapshot *snapshot, const mdt_file_group *file_group, io_output *to,
                                 tl_write_stat *stat, parka_error *err);
