/* Notices that a file of the metadata table is gone or cut short, which would otherwise only hide its records.
 *
 * The commits since the last compaction name their files. For the older ones, the write token of each file of parka's
 * is <groups>-0-0: the index has that many groups, and the file's own has a base file. It is 0-0-0 where that is not
 * so. */
#pragma once

#include "metadata/snapshot.h"

/* Fills in `lost`, and what was committed of each file. */
parka_status mdt_find_loss(mdt_snapshot *snapshot, parka_error *err);
