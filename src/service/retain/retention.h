/* The one rule for which files are still needed. Clean deletes the rest, and archival waits until it has. */
#pragma once

#include "table/config/options.h"
#include "table/files/listing.h"
#include "table/files/view.h"
#include "table/timeline/time/instant_time.h"

/* Returns the horizon: every snapshot from that time on stays readable, and so do the changes of each later commit.
 * It is never later than a pending write, and is empty if all history is retained. Under a policy of commits, the
 * state needs the archive if too few commits are active. */
tl_time retention_horizon(const tbl_state *state, const tbl_retention *retention);

/* Lowers a horizon to the earliest of the table's holds. */
parka_status retention_heed_holds(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err);

/* The files of a listed view that neither the policy nor a savepoint needs. */
parka_status retention_unneeded(const tbl_view *view, const tbl_retention *retention, const char *horizon, arena *a,
                                file_listing *out, parka_error *err);

/* Whether files that the commit replaced are still on storage. If so it must not be archived, or they would be live
 * again. */
parka_status retention_needs_commit(const tbl_state *state, const tl_commit *commit, arena *a, bool *out,
                                    parka_error *err);
