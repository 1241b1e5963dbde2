/* Adds files to the next version of a file group. The base file or its copy comes first, and then the files of log
 * rows, oldest first. */
#pragma once

#include "publish/slice/files.h"
#include "read/slice/reader.h"

/* Makes room for so many files, and forgets any that were added. */
parka_status slice_files_reserve(slice_files *job, size_t count, parka_error *err);

/* Adds a file unless all its rows are dead and the job need not keep it. `is_published` says that it is one of
 * `job->before`. */
parka_status slice_files_add(slice_files *job, const pub_file *file, bool is_published, const uint32_t *dead,
                             size_t num_dead, parka_error *err);
/* Adds one of `job->before` whose dead rows are the same. */
void slice_files_keep(slice_files *job, const pub_file *file);

typedef parka_status side_fill_fn(void *source, side_writer *side, parka_error *err);
/* Writes a new side file with the rows that `fill` gives, and describes it. */
parka_status slice_files_write(const slice_files_context *context, slice_files *job, side_fill_fn *fill, void *source,
                               pub_file *out, parka_error *err);

/* A side_fill_fn for the log rows that a slice_reader shows. */
parka_status side_fill_from_merge(void *reader, side_writer *side, parka_error *err);
/* A side_fill_fn's work for the rows of a Parquet file, less the rising positions `dead`. */
parka_status side_copy_file(const data_file *file, const uint32_t *dead, size_t num_dead, side_writer *side,
                            parka_error *err);
/* The same for a range of a file or a block. `keep` may be NULL. */
parka_status side_copy_range(const data_file *file, const row_range *range, const uint8_t *keep, side_writer *side,
                             parka_error *err);
