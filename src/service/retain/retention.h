/* The one rule for which files are still needed. Clean deletes the rest, and archival waits until it has. */
#pragma once

#include "table/config/options.h"
#include "table/files/listing.h"
#include "table/files/view.h"
#include "table/timeline/time/instant_time.h"

/* Every snapshot from this time on stays readable, and so do the changes of each commit after it. It is never past a
 * pending write. Empty if all history is retained. A policy of commits needs the archive if too few are active. */
tl_time retention_horizon(const tbl_state *state, const tbl_retention *retention);

/* Lowers a horizon to the earliest of the table's holds. */
parka_status retention_heed_holds(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err);

/* The files of a listed view that neither the policy nor a savepoint needs. */
parka_status retention_unneeded(const tbl_view *view, const tbl_retention *retention, const char *horizon, arena *a,
                                file_listing *out, parka_error *err);

/* Whether files that a commit replaced are still there. Without that commit they would be live again. */
parka_status retention_needs_commit(const tbl_state *state, const tl_commit *commit, arena *a, bool *out,
                                    parka_error *err);
