/* Logs before table version 8. Such a log is named for its slice, not for its commit, so only its blocks say whose it
 * is.
 *
 * Hudi undoes a commit there by adding a block that cancels it. We delete the log instead, which also holds after the
 * instant has left the active timeline, and is possible wherever a commit starts a file of its own. */
#pragma once

#include "table/files/listing.h"
#include "table/files/view.h"

/* Gives the name of the slice's next log, and the instant in it, for the commit `instant`. */
parka_status v6_log_name(const tbl_state *state, const view_slice *slice, const char *instant, arena *a,
                         const char **out_name, const char **out_slice_instant, parka_error *err);

/* Gives the one of `instants` that wrote the log, or NULL. PARKA_UNSUPPORTED if it also holds another commit's rows. */
parka_status v6_log_owner(const tbl_env *env, const listed_file *log, text_list instants, const char **out,
                          parka_error *err);

/* PARKA_BAD_INPUT if a later commit may have named a log for the compaction, which then has to run. */
parka_status v6_logs_check_plan_unused(const tbl_state *state, const tl_instant *compaction, parka_error *err);
