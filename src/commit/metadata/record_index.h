/* Makes the rows of the record index, which maps each live key to its file group. A commit's rows are the keys that
 * each file group gained or lost. They are found by reading its live keys before and after, with the merge that queries
 * use. */
#pragma once

#include "commit/metadata/files.h"
#include "table/context.h"

/* Adds to `edits` what `commit`, which is that of `instant`, changes in the state of `basis`. */
parka_status record_index_rows_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                         mdt_edits *edits, parka_error *err);
/* Adds to `edits` every live key of the slices. A slice that does not exist is passed over. */
parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         mdt_edits *edits, parka_error *err);

/* Gives `use` the slice's live record keys, as string arrays: those of each batch that is read, or of as many
 * batches as make `least_bytes`. */
typedef parka_status record_keys_fn(void *context, const col_array *keys, parka_error *err);
parka_status record_index_visit_keys(const read_context *context, const view_slice *slice, uint64_t least_bytes,
                                     record_keys_fn *use, void *use_context, parka_error *err);
