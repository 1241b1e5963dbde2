/* Makes the rows of the indexes that only Spark asks, and that have a row for each data file: `bloom_filters` and the
 * expression indexes. */
#pragma once

#include "commit/metadata/instant.h"
#include "commit/metadata/row_changes.h"
#include "metadata/records/records.h"

/* Adds the files' rows to those of the `edits`. A committed file that has been cleaned meanwhile is passed over. */
parka_status file_indexes_add(const read_context *context, const mdt_files *files, const mdt_update_edits *edits,
                              parka_error *err);
/* Deletes them. */
parka_status file_indexes_delete(const mdt_files *files, mem_pool *mem, const mdt_update_edits *edits,
                                 parka_error *err);

/* Reads the filter in a base file's footer. `text` stays empty if there is none. */
parka_status file_indexes_read_bloom(const read_context *context, const view_file *file, buf *type, buf *text,
                                     parka_error *err);

/* Gives `use` the values that an expression index's function makes of one file's rows, without the nulls. Sets
 * `*out_is_exact` to false, and may leave some out, unless they are all certain to be Spark's. `pending` is as in
 * mdt_files. */
typedef parka_status expression_values_fn(void *self, const col_array *values, parka_error *err);
parka_status expression_values_visit(const read_context *context, const mdt_definition *index, const view_file *file,
                                     const char *pending, expression_values_fn *use, void *self, bool *out_is_exact,
                                     parka_error *err);

/* The statistics of those values, in `a`. If they are not exact, they are open. */
parka_status expression_stats_of_file(const read_context *context, const mdt_definition *index, const view_file *file,
                                      const char *pending, arena *a, mdt_stats *out, bool *out_is_exact,
                                      parka_error *err);
/* Gives a string array of the texts by which Spark asks a bloom filter for the values, which must be strings or whole
 * numbers. The caller clears it even after a failure. */
parka_status expression_bloom_texts(const col_array *values, col_array *out, parka_error *err);
/* Whether the index's values are such. */
bool expression_has_bloom_texts(const tbl_schema *schema, const mdt_definition *index);
