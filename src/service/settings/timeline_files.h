/* Writes the timeline's files as another version or type of the table has them. The caller holds the lock, and no
 * instant is pending. */
#pragma once

#include "table/state.h"

/* Copies the active timeline and the archive into the layout of `to`, where no reader looks yet. Every commit keeps
 * both of its times, so checkpoints and holds keep their meaning. */
parka_status timeline_files_copy(const tbl_state *state, const tbl_config *to, parka_error *err);

/* Turns each active deltacommit into a commit. Hudi's readers of a copy-on-write table pass over deltacommits, and so
 * would miss the base files that those wrote. A merge-on-read table reads the same either way, and also with both. */
parka_status timeline_files_rename_delta_commits(const tbl_state *state, parka_error *err);
