/* Rollback and restore. A rollback removes one instant and its files, and a restore removes every write after a target
 * commit.
 *
 * Both hold the lock from start to end. Each first puts a plan on the timeline, and readers hide the instants that the
 * plan names from that moment, so nobody sees the work half done. If the process dies, the next writer finishes the
 * work from the plan alone. */
#pragma once

#include "commit/txn.h"
#include "table/files/listing.h"

/* Lists the data files that the `instants`, which are sorted, wrote. It reads the first instant's markers; with
 * `by_listing`, or if there are no markers, it lists the whole table instead. Each file has its writer in
 * `parts.instant`, even an old log whose name bears another instant. */
parka_status rollback_find_files(const tbl_state *state, text_list instants, bool by_listing, arena *a,
                                 file_listing *out, parka_error *err);

/* Lists the files that a run of the compaction wrote. Logs are left out: before version 8, those that bear the
 * compaction's instant belong to later commits. */
parka_status rollback_find_compacted(const tbl_state *state, const char *instant, arena *a, file_listing *out,
                                     parka_error *err);

/* Rolls back `instant`, which wrote `files`. This and the next two functions refresh the locked table's state.
 * `out_instant`, which may be NULL, gets the time of the rollback or restore itself. */
parka_status rollback_instant(locked_table *locked, const tl_instant *instant, const file_listing *files,
                              tl_time *out_instant, parka_error *err);
/* Restores the table to the commit `target`. The locked table's state must include the archive. */
parka_status rollback_restore(locked_table *locked, const tl_instant *target, tl_time *out_instant, parka_error *err);
/* Finishes a pending rollback or restore. */
parka_status rollback_resume(locked_table *locked, const tl_instant *pending, parka_error *err);

/* A writer that was only paused may add files after its rollback, and die before it removes them. They would count as
 * committed once archival has passed their instant, so this removes those from before `until`. */
parka_status rollback_remove_stragglers(const tbl_state *state, const char *until, arena *a, parka_error *err);

/* Whether a restore to the commit `target` discards the instant. What is left is the table as it stood when the target
 * completed, so a commit that began earlier and completed later goes, and one that did the opposite stays. */
bool rollback_discards(const tbl_config *config, const tl_instant *target, const tl_instant *instant);
