/* Clears up after writers that died. Every instant of ours has a heartbeat from before its first file until after its
 * last, so the stopped heartbeats say what there is to do. Compactions and cleans are left for their service to resume.
 */
#pragma once

#include "commit/locked_table.h"

/* Finishes restores and rollbacks, rolls back writes, and removes stray markers. Adds a tl_time to `undone`, unless
 * that is NULL, for each instant that it rolled back or finished. With `dry_run` it does only that. */
parka_status recover_dead(locked_table *locked, bool dry_run, buf *undone, parka_error *err);

/* The same, if a look without the lock finds anything to do. `state` may be out of date. */
parka_status recover_if_needed(parka_table *table, const tbl_settings *settings, const tbl_state *state,
                               store_lease *held_lock, bool *out_recovered, parka_error *err);
/* For a caller that has just listed the heartbeats. */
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
