/* Takes staged rows to a commit, and starts again from them when another writer got there first. */
#pragma once

#include "commit/retry.h"
#include "write/job.h"

/* With `dropped`, the job has no rows, and those partitions are replaced by nothing. `out_outcome` says why the last
 * attempt failed. */
parka_status attempt_until_committed(write_job *job, const text_list *dropped, attempt_outcome *out_outcome,
                                     parka_commit *out, parka_error *err);

/* For rows that were chosen from the state that the job was opened with. They cannot be used after a conflict, so only
 * the caller can try again. `turn` is the caller's if it does, and else NULL. */
parka_status attempt_once(write_job *job, const write_turn *turn, attempt_outcome *out_outcome, parka_commit *out,
                          parka_error *err);
