/* Rows of the record index: the keys that a file group has gained or lost, by the one merge. */
#pragma once

#include "commit/metadata/files.h"
#include "table/context.h"

/* What `commit`, which wrote `files`, changes in the state of `basis`. */
parka_status record_index_rows_of_commit(const read_context *basis, const tl_commit *commit, const mdt_files *files,
                                         mdt_edits *edits, parka_error *err);
/* Every live key of the slices, of which some may not exist. */
parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         mdt_edits *edits, parka_error *err);

/* Gives the slice's live record keys as a new string array; with `only`, just those. */
parka_status record_index_read_keys(const read_context *context, const view_slice *slice, const keymap *only,
                                    col_array *out, parka_error *err);
