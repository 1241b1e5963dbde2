/* Makes the rows of the record index, which maps each live key to its file group. A commit's rows are the keys that
 * each file group gained or lost. They are found by reading its live keys before and after, with the merge that queries
 * use. */
#pragma once

#include "commit/metadata/files.h"
#include "table/context.h"

/* Adds to `edits` what `commit`, which wrote `files`, changes in the state of `basis`. */
parka_status record_index_rows_of_commit(const read_context *basis, const tl_commit *commit, const mdt_files *files,
                                         mdt_edits *edits, parka_error *err);
/* Adds to `edits` every live key of the slices. A slice that does not exist is passed over. */
parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         mdt_edits *edits, parka_error *err);

/* Gives the slice's live record keys as a new string array; with `only`, just those. */
parka_status record_index_read_keys(const read_context *context, const view_slice *slice, const keymap *only,
                                    col_array *out, parka_error *err);
