/* The metadata table's own compaction, cleaning and archival, which run together under the lock.
 *
 * Spark counts a log only while its instant is on an active timeline. So a compaction folds every log, the data table's
 * commits are archived only once folded, and the metadata table's only after them. */
#pragma once

#include "commit/locked_table.h"
#include "metadata/snapshot.h"

/* How much a compaction would have to do. The sizes count only the file groups that have logs. */
typedef struct {
    uint64_t commits; /* Since the last compaction. */
    size_t groups, files;
    uint64_t base_bytes, log_bytes;
    bool blocked; /* A compaction would have to leave out a log, or is of a table that has to be built again. */
} mdt_compact_debt;

/* The snapshot has the listed indexes open. */
mdt_compact_debt mdt_compact_weigh(const mdt_snapshot *snapshot);
bool mdt_compact_is_due(const mdt_compact_debt *debt, const tbl_settings *settings);
/* A cheap first look, which needs only the snapshot's timeline. False means that no compaction is due. */
bool mdt_compact_may_be_due(const mdt_snapshot *snapshot, const tbl_settings *settings);

parka_status mdt_compact_run(const locked_table *locked, tl_time *out_instant, parka_error *err);

/* Gives a pending compaction of the metadata table, or NULL. If the caller holds the lock, its process has died. */
const tl_instant *mdt_compact_pending(const mdt_snapshot *snapshot);
parka_status mdt_compact_finish(const locked_table *locked, const mdt_snapshot *snapshot, parka_error *err);

/* Commits of the data table that completed from this time on have to stay active. "9" if none has to. */
parka_status mdt_compact_unfolded_from(const tbl_state *state, tl_time *out, parka_error *err);
