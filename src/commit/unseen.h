/* A commit is unseen if it completed after a writer read the table. The conflict checks compare a write with each
 * unseen commit, so this lists them, including any that have been archived in the meantime. */
#pragma once

#include "table/state.h"

typedef struct {
    const char *requested;
    const tl_commit *commit;
    bool was_pending; /* The earlier timeline had it, as requested or inflight. */
} unseen_commit;

typedef struct {
    size_t count;
    unseen_commit *at;
    arena a;
    tl_timeline archived;
} unseen_commits;

/* Walks the commits of `now` that had not completed in `seen`. Start as {.seen, .now}. */
typedef struct {
    const tl_timeline *seen, *now;
    size_t next;
    const tl_instant *instant;
    bool was_pending; /* In `seen`. */
} tl_unseen;

/* Moves to the next unseen commit, or gives false at the end. It reads no file, so it misses a commit that was archived
 * in between; unseen_list finds those too. */
bool tl_next_unseen_commit(tl_unseen *walk);

/* PARKA_CONFLICT if a restore or rollback has undone a commit that `seen` has. The result borrows from `fresh`, and the
 * caller clears it even after a failure. */
parka_status unseen_list(const tl_timeline *seen, const tbl_state *fresh, unseen_commits *out, parka_error *err);
void unseen_clear(unseen_commits *unseen);
