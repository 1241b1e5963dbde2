/* An overwrite that writes only what differs from the stored rows, so that the others keep their commit time and no
 * incremental query gives them again.
 *
 * The input is staged as for any overwrite, and then compared with a snapshot. The difference is a write of its own: an
 * upsert that deletes each key that changed or went, and then adds the new rows. */
#pragma once

#include "write/job.h"

/* Whether the write asks for that, and its rows can be compared with the stored ones. Its schema must be settled. */
bool only_changes_is_possible(const staged_input *staged);

/* Commits the difference. If no write can express it, this sets `*out_needs_overwrite`, and has changed nothing. */
parka_status only_changes_commit(write_job *overwrite, bool *out_needs_overwrite, parka_commit *out, parka_error *err);
