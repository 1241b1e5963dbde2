/* Deletes the files that no retained commit needs. */
#pragma once

#include "service/run.h"

/* Finishes the oldest pending clean that nobody else is running. */
service_fn clean_resume;
service_fn clean_files;

/* As retention_horizon, but it reads the archive if the active timeline holds fewer commits than are retained. */
parka_status clean_find_horizon(const service_run *run, const tbl_state *state, const tbl_retention *retention,
                                tl_time *out, parka_error *err);

/* Requests a clean of just these files, releases the lock, and removes them. Spark is to read no snapshot before
 * `whole_from`, which is "" if none needs one of the files. */
parka_status clean_listed(service_run *run, locked_table *locked, const file_listing *files, const char *whole_from,
                          parka_error *err);
