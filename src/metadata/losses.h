/* Detects that a file of the metadata table is gone or cut short. Otherwise its records would just be missing, and
 * queries would skip files that they need.
 *
 * The commits since the last compaction name their files. Older files are checked by their write token, which parka
 * sets to <n>-0-0: the index has n file groups, and the file's own has a base file. Where that is not so, or n may
 * still grow, the token is 0-0-0. */
#pragma once

#include "metadata/snapshot.h"

/* Sets the snapshot's `lost`, and each file's `committed`. */
parka_status mdt_find_loss(mdt_snapshot *snapshot, parka_error *err);
