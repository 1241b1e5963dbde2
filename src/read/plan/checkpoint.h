/* A table as the source of a checkpoint. A position is "0" before any commit, and otherwise "<requested>_<completion>":
 * the last completion that was read, and the commit that a restore or rollback would discard first of those read. */
#pragma once

#include "read/plan/plan.h"

/* Whether the table still has the history that `position` was read from. Needs the archive if `*out_needs_archive`. */
parka_status plan_check_position(const tbl_state *state, const char *source, const char *position,
                                 bool *out_needs_archive, parka_error *err);

/* The checkpoint of what `plan` reads. `start` is the position that it was given as its start, or NULL. */
parka_status plan_checkpoint(const read_plan *plan, const char *start, buf *out, parka_error *err);
