/* Rollback and restore, which remove instants and their files. Each runs under the lock from its plan to its end, takes
 * effect for readers when the plan appears, and can be finished from the plan alone. */
#pragma once

#include "commit/txn.h"
#include "table/files/listing.h"

/* The files of the given instants (sorted), from the first one's markers, or with `by_listing` or no markers from all
 * that is on storage. Each has its writer in `parts.instant`, also where its name has another instant. */
parka_status rollback_find_files(const tbl_state *state, text_list instants, bool by_listing, arena *a,
                                 file_listing *out, parka_error *err);

/* What a run of the compaction wrote. Before version 8, the logs that bear its instant are later commits'. */
parka_status rollback_find_compacted(const tbl_state *state, const char *instant, arena *a, file_listing *out,
                                     parka_error *err);

/* These refresh the locked table's state. `out_instant`, which may be NULL, gets the time of the rollback or restore
 * itself.
 */
parka_status rollback_instant(locked_table *locked, const tl_instant *instant, const file_listing *files,
                              tl_time *out_instant, parka_error *err);
/* The locked table's state has the archive. */
parka_status rollback_restore(locked_table *locked, const tl_instant *target, tl_time *out_instant, parka_error *err);
/* Finishes a pending one of either kind. */
parka_status rollback_resume(locked_table *locked, const tl_instant *pending, parka_error *err);

/* A writer that was only paused may add files after its rollback, and die before it removes them. They would count as
 * committed once archival has passed their instant, so this removes those from before `until`. */
parka_status rollback_remove_stragglers(const tbl_state *state, const char *until, arena *a, parka_error *err);

/* Whether a restore to the commit `target` discards the instant. What is left is the table as it stood when the target
 * completed, so a commit that began earlier and completed later goes, and one that did the opposite stays. */
bool rollback_discards(const tbl_config *config, const tl_instant *target, const tl_instant *instant);
