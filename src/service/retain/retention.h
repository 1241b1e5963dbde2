/* The one rule for which files are still needed. Clean deletes the rest, and archival waits for it where it must. */
#pragma once

#include "table/config/options.h"
#include "table/files/listing.h"
#include "table/files/view.h"
#include "table/timeline/time/instant_time.h"

/* Gives the horizon: every snapshot from that time on stays readable, and so do the changes of each later commit.
 * It is never later than a pending write, and is empty if all history is retained. Under a policy of commits it reads
 * the end of the archive if too few commits are active. It leaves out the bound in bytes (history_bound.h). */
parka_status retention_horizon(const tbl_state *state, const tbl_retention *retention, tl_time *out, parka_error *err);
/* The horizon of a policy that keeps no history. */
tl_time retention_latest_horizon(const tbl_state *state);

/* Lowers a horizon to the earliest of the table's holds. */
parka_status retention_heed_holds(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err);

/* The files of a listed view that neither the policy nor a savepoint needs. */
parka_status retention_unneeded(const tbl_view *view, const tbl_retention *retention, const char *horizon, arena *a,
                                file_listing *out, parka_error *err);

/* Whether any of the file groups has a file on storage. */
parka_status retention_any_remains(const tbl_state *state, const tl_file_group_ids *file_groups, arena *a, bool *out,
                                   parka_error *err);

/* Whether a commit must stay active, because rows that it replaced would otherwise be live again. That is so for a
 * file group that still has files, and cannot be closed (table/files/closed.h). */
parka_status retention_needs_commit(const tbl_state *state, const tl_instant *instant, arena *a, bool *out,
                                    parka_error *err);
