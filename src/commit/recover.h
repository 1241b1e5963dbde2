/* Recovery clears up after writers that died.
 *
 * Every instant of parka's has a heartbeat from before its first file until after its last. So recovery need not search
 * the timeline or the partitions: the heartbeats that have stopped name all that there is to do. A compaction or clean
 * that died is left for its own service to resume. */
#pragma once

#include "commit/locked_table.h"
#include "util/vec.h"

typedef VEC(tl_time) recovered_instants;

/* Finishes dead restores and rollbacks, rolls back dead writes, and removes stray markers. Appends to `undone`, unless
 * that is NULL, the time of each instant that it rolled back or finished. With `dry_run` it changes nothing, and only
 * fills `undone`. */
parka_status recover_dead(locked_table *locked, bool dry_run, recovered_instants *undone, parka_error *err);

/* Looks without the lock first, and runs recover_dead only if it finds work. `state` may be out of date. */
parka_status recover_if_needed(parka_table *table, const tbl_settings *settings, const tbl_state *state,
                               store_lease *held_lock, bool *out_recovered, parka_error *err);
/* As recover_if_needed, for a caller that has just listed the heartbeats. */
parka_status recover_if_listed(parka_table *table, const tbl_settings *settings, const tbl_state *state,
                               store_lease *held_lock, const store_listing *heartbeats, bool *out_recovered,
                               parka_error *err);

/* Whether a pending write seems to be a commit whose completed file alone was lost. Every engine marks a data file
 * before it writes it, and removes the markers only after the commit or after the files. So a write that has files, but
 * neither markers nor a heartbeat, has been through its commit. */
parka_status recover_had_completed(const tbl_state *state, const tl_instant *pending, arena *a, bool *out,
                                   parka_error *err);

#define RECOVER_LOST_COMMIT                                                                                            \
    "has data files but no markers, so it seems to be a commit whose file on the timeline was lost; put that file "    \
    "back if you can, since a rollback deletes the data"
