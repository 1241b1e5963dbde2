/* Makes a commit's rows for the `partition_stats` index, which has the bounds of each column in each partition. The
 * rows only ever widen the stored bounds, so it does not matter in which order two writers' rows apply. */
#pragma once

#include "commit/metadata/column_stats.h"
#include "metadata/snapshot.h"

/* `written` sums up the commit's files, and lives in `a`. Where the snapshot has no record to widen, or one of a type
 * that the column has outgrown, the partition's other files are summed up too. */
parka_status partition_stats_add_edits(const read_context *basis, const mdt_snapshot *snapshot,
                                       const mdt_columns *columns, const partition_summaries *written, arena *a,
                                       mdt_edits *edits, parka_error *err);

/* Whether another engine has committed at a later instant. Logs apply in the order of their instants, so its bounds,
 * which know nothing of this commit, would take the place of ours. */
bool partition_stats_are_overtaken(const tbl_state *state, const char *instant);
