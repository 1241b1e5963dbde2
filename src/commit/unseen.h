/* The commits that completed between two readings of a table, also those that have been archived meanwhile. */
#pragma once

#include "table/state.h"

typedef struct {
    const char *requested;
    const tl_commit *commit;
    bool was_pending; /* In the earlier reading. */
} unseen_commit;

typedef struct {
    size_t count;
    unseen_commit *at;
    arena a;
    tl_timeline archived;
} unseen_commits;

/* PARKA_CONFLICT if a restore or rollback has undone a commit that `seen` has. The result borrows from `fresh`, and the
 * caller clears it even after a failure. */
parka_status unseen_list(const tl_timeline *seen, const tbl_state *fresh, unseen_commits *out, parka_error *err);
void unseen_clear(unseen_commits *unseen);
