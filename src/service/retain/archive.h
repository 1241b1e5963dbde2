/* Moves the oldest instants from the active timeline to the archive. */
#pragma once

#include "service/run.h"

typedef struct {
    size_t count;
    const tl_instant **instants; /* What would be archived, oldest first. */
    const tl_instant *oldest_kept;
    /* What stops it short of hoodie.keep.min.commits: a pending instant, a savepoint, or a commit whose replaced files
     * have not been cleaned. NULL if nothing does. */
    const tl_instant *blocker;
} archival;

/* With `only_due`, nothing is archived, or blocks, until there are more commits than hoodie.keep.max.commits. With
 * `heeds_metadata`, commits stay until the metadata table has compacted them. */
parka_status archive_plan(const tbl_state *state, const tbl_settings *settings, bool only_due, bool heeds_metadata,
                          arena *a, archival *out, parka_error *err);

service_fn archive_instants;
/* Stores the cached view again if it was deleted, or another engine has archived since. */
service_fn archive_refresh_cache;
