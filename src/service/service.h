/* The table services, as the user calls them and as writes do. */
#pragma once

#include "service/rewrite/steps.h"

/* Appends the JSON array that parka.h describes to `report`. */
parka_status service_call(parka_table *table, const service_steps *steps, const parka_service_options *options,
                          buf *report, parka_error *err);

/* Runs what the commit at `instant` has made due, as far as the table's options allow. For after_commit.
 * Gives the horizon of its clean, or an empty time. */
parka_status service_after_write(parka_table *table, const service_steps *steps, const char *instant,
                                 const parka_service_options *options, tl_time *out_horizon, parka_error *err);

/* For a service with an interface of its own. `run` has its options and its steps. The caller releases the state, and
 * clears the run's report, even after a failure. */
parka_status service_open_run(parka_table *table, service_run *run, tbl_state **state, parka_error *err);
/* Runs a compaction or an archival as part of that run, in full. */
parka_status service_run_now(service_run *run, parka_service service, parka_error *err);
/* Once it has succeeded, and released the lock. */
parka_status service_end_run(const service_run *run, parka_error *err);
/* Finishes or undoes the pending instants of that action whose writers are known to have died, and those that are only
 * plans. */
parka_status service_finish_pending(service_run *run, tl_action action, parka_error *err);
