/* Non-blocking concurrency: when a write may commit a log although another commit has added a log to the same file
 * group since the write read the table. The two logs are then said to overlap. overlap.c has the rules. */
#pragma once

#include "commit/unseen.h"
#include "metadata/layout.h"
#include "write/write_plan.h"

/* A record index would have to know which of two writers added a key. */
static inline bool overlap_is_allowed(const write_target *target) {
    return target->settings.non_blocking && !(mdt_listed(&target->state->config) & MDT_BIT(MDT_RECORD_INDEX));
}

/* Whether the write's logs would be the same whatever rows were stored, apart from leaving out rows that lose. */
bool overlap_rows_are_independent(const staged_input *staged);

/* Whether the plan writes nothing but logs of such rows, whole. Another engine's pending write may then commit after it
 * without looking. */
bool overlap_merges_in_any_order(const write_plan *plan);

/* The write's own log in the file group of `theirs`, if both are logs that may overlap; otherwise NULL. */
const tl_write_stat *overlap_find_own_log(const write_plan *plan, const tl_write_stat *theirs);

/* PARKA_CONFLICT if a reader would merge some key of two overlapping logs to a row that no order of the writes gives.
 * If any logs overlap, the commit no longer says that all its rows won. This may read the logs' keys. */
parka_status overlap_check(const write_plan *plan, const unseen_commits *unseen, const tbl_pending *pending,
                           parka_error *err);

/* A bucket's file id is fixed in this mode, and a file group that was replaced never counts again. So this refuses a
 * write that would end a bucket, or start one that another engine has ended. It also refuses to turn the mode on beside
 * a record index. */
parka_status overlap_check_plan(const write_plan *plan, parka_error *err);
