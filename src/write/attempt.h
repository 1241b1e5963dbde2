/* Takes spooled rows to a commit, and starts again from them when another writer got there first. */
#pragma once

#include "write/job.h"

/* With `dropped`, the job has no rows, and those partitions are replaced by nothing. If `stale` is not NULL the rows
 * depend on the state that the job was opened with, so a conflict is not retried, and sets it instead. */
parka_status attempt_until_committed(write_job *job, const text_list *dropped, bool *stale, parka_commit *out,
                                     parka_error *err);

/* Takes or renews a turn if the write needs one to finish, after `conflicts` losses of which the last took `took_ms`.
 * One that `can_lock` is left to hold the lock instead, if it is short. */
parka_status attempt_claim_turn(const tbl_env *env, uint64_t conflicts, int64_t took_ms, bool can_lock,
                                write_turn *turn, parka_error *err);

/* Waits a random while, longer after each conflict. */
void attempt_back_off(const tbl_env *env, uint64_t conflicts);
