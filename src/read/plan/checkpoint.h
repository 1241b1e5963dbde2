/* A query can give a checkpoint, which says how far into the table's history it read, so that the next query goes on
 * from there.
 *
 * The checkpoint's position is "0" before any commit, and otherwise "<requested>_<completion>". The completion time
 * is the latest that was read. The requested time names the commit, of those read, that a restore or rollback would
 * discard first: while that commit exists, the history that was read is intact. */
#pragma once

#include "read/plan/plan.h"

/* Fails unless the table still has the history that `position` was read from. If only the archive can tell, sets
 * `*out_needs_archive`, and the caller asks again with a state that has it. */
parka_status plan_check_position(const tbl_state *state, const char *source, const char *position,
                                 bool *out_needs_archive, parka_error *err);

/* The checkpoint of what `plan` reads. `start` is the position that it was given as its start, or NULL. */
parka_status plan_checkpoint(const read_plan *plan, const char *start, buf *out, parka_error *err);
