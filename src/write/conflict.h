/* Whether a write still holds, given what other writers did since it read the table. */
#pragma once

#include "write/job.h"

/* PARKA_CONFLICT if the table's columns are no longer those that the rows were staged for. Trying again cannot help. */
parka_status conflict_check_schema(write_job *job, const tbl_state *fresh, parka_error *err);
/* PARKA_CONFLICT if a clustering is planned for a group that the write touches. Trying again cannot help. */
parka_status conflict_check_clustering(const write_job *job, const tbl_pending *pending, parka_error *err);
/* PARKA_CONFLICT if the write has to be resolved again. */
parka_status conflict_check_commits(const write_job *job, const tbl_state *fresh, const tbl_pending *pending,
                                    parka_error *err);
