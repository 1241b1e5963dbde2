/* Follows a slice that has gained logs, at a cost that follows those logs.
 *
 * Only the keys in the new logs can have changed. So their rows in the published files die, and what the merge now
 * shows of them goes to a new side file. That file takes in the live rows of the side files before it that are not much
 * longer. A file group then has few side files, and a row is written again only a few times. */
#pragma once

#include "publish/slice/files.h"

/* Leaves `*out_is_done` false, with nothing written, where the whole slice had better be merged. */
parka_status slice_files_update(const slice_files_context *context, slice_files *job, bool *out_is_done,
                                parka_error *err);
