/* Whether a write still holds, given what other writers did since it read the table. */
#pragma once

#include "write/job.h"

/* PARKA_CONFLICT if the table is no longer what the rows were staged for. May set the job's `schema_moved`. */
parka_status conflict_check_schema(write_job *job, const tbl_state *fresh, parka_error *err);
/* PARKA_CONFLICT if a restore is pending, or a clustering of a group that the write touches. */
parka_status conflict_check_services(const write_job *job, const tbl_state *state, const tbl_pending *pending,
                                     parka_error *err);
/* Whether commits that `seen` has were undone since, or some that it lacks may have been archived. */
bool conflict_history_moved(const tl_timeline *seen, const tl_timeline *fresh);
/* PARKA_CONFLICT if the write has to be resolved again. */
parka_status conflict_check_commits(write_job *job, const tbl_state *fresh, const tbl_pending *pending,
                                    parka_error *err);
