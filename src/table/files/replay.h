/* Works out from the archive what the view's cache would say, when the cache is missing or out of date.
 *
 * For a sound table a listing would do. But a listing takes a copy of a partition's folder for rows of the table,
 * and does not notice a file that is gone, so answers would depend on whether there is a cache. */
#pragma once

#include "table/files/cache.h"

/* Whether no commit had completed before this one. Only parka's commits record that. */
static inline bool view_is_first_commit(const tl_instant *instant) {
    return instant->commit && instant->commit->by_parka && !instant->commit->follows;
}

/* Adds the archived commits before `start` to `earlier`, a cache that was made when `from` was the oldest active
 * commit. With a NULL `from` it begins at the table's first commit. Leaves `out` zeroed if the archive lacks that
 * beginning. */
parka_status view_replay_archive(const tbl_state *state, const tl_instant *from, view_cache earlier,
                                 const tl_instant *start, arena *a, view_cache *out, parka_error *err);
