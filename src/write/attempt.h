/* Takes staged rows to a commit. One try at that is an attempt. If another writer gets in the way, the next attempt
 * starts from the same staged rows. attempt.c has the steps and the invariants. */
#pragma once

#include "commit/retry.h"
#include "write/job.h"

/* Makes attempts until one commits, or commit/retry.h gives up. If `dropped` is not NULL, the job has no rows, and
 * those partitions are replaced by nothing. `out_outcome` says why the last attempt failed. */
parka_status attempt_until_committed(write_job *job, const text_list *dropped, attempt_outcome *out_outcome,
                                     parka_commit *out, parka_error *err);

/* Makes one attempt, for rows that were chosen from the state that the job was opened with. After a conflict such rows
 * are out of date, so only the caller can try again. `turn` is the caller's turn if it does so, and otherwise NULL. */
parka_status attempt_once(write_job *job, const write_turn *turn, attempt_outcome *out_outcome, parka_commit *out,
                          parka_error *err);
