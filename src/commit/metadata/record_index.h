/* Makes the rows of the indexes that have an entry for each live row: the record index, which maps a key to its file
 * group, and the secondary indexes. All are made in one reading of the data files. */
#pragma once

#include "commit/metadata/instant.h"
#include "table/context.h"

static inline bool mdt_indexes_rows(mdt_index kind) { return kind == MDT_RECORD_INDEX || kind == MDT_SECONDARY; }

/* Adds to those of the `edits` what `commit`, which is that of `instant`, changes in the state of `basis`. */
parka_status record_index_rows_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                         const mdt_update_edits *edits, parka_error *err);
/* Adds to them every live row of the slices. */
parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         const mdt_update_edits *edits, parka_error *err);
