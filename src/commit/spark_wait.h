/* Keeps a commit of ours from undoing a write that another engine has under way, or being undone by it.
 *
 * parka checks for conflicts with commits, but cannot count on the other engine to do the same:
 *   - Spark with its defaults has no heartbeat, takes no lock and looks for no conflict.
 *   - With a lock, it finds no conflict with a commit that completes before its own instant is inflight, nor with one
 *     that adds the same key.
 *   - A heartbeat does not say that its writer takes our lock, or looks for conflicts.
 * So wherever the two writes could meet, the other engine goes first, and our own conflict check then sees
 * its commit. The exception is non-blocking concurrency, in which logs of whole rows merge rightly in any order. */
#pragma once

#include "commit/locked_table.h"

/* As locked_table_enter, once no pending write of another engine stands in the way of `commit`. A NULL commit changes
 * only the metadata table, as a clean does. The other writer may need the lock to get on, so a wait releases
 * `*held_lock`, if there is one, and sets it to NULL. PARKA_CONFLICT, with the cause and the way out, if the wait runs
 * out. */
parka_status spark_wait_enter(parka_table *table, const tbl_settings *settings, const tl_commit *commit,
                              store_lease **held_lock, locked_table *out, parka_error *err);

/* The same for a restore, which would delete a pending write's files. It refuses a write that is known to be alive by
 * itself, so this waits only for those that have no heartbeat. */
parka_status spark_wait_enter_to_restore(parka_table *table, const tbl_settings *settings, locked_table *out,
                                         parka_error *err);

/* The last look before a commit is published. PARKA_CONFLICT if a writer that takes no lock has begun a write since the
 * table was read under the lock. A writer that begins after this look will see our commit. */
parka_status spark_wait_confirm(const locked_table *locked, parka_error *err);

/* Whether a commit would have to wait for some write of another engine, whatever it changed. */
parka_status spark_wait_blocks_all(parka_table *table, bool *out, parka_error *err);
