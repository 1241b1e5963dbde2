/* The clean mark: how far cleaning has come. Files become unneeded only through commits that supersede them, so a
 * clean that knows the mark lists just the partitions of such commits since then, and often none.
 *
 * It is a cache. Without it a clean goes by the table's first commit, or else lists the whole table. It is stored
 * without the lock, since an older mark is as true as a newer one. It is one sealed message of util/encoding/wire.h:
 * a version, and then the members below. */
#pragma once

#include "table/state.h"
#include "util/vec.h"

typedef struct {
    /* What the commits up to this requested time superseded has been cleaned; "" if that holds of none. */
    tl_time done;
    /* Except for what these two kept: a digest of the savepoints, and the number of versions under that policy. */
    uint64_t savepoints, versions;
    tl_time swept;     /* The last commit whose retired files have been removed, or "". */
    int64_t looked_ms; /* When a clean last looked. */

    /* Under a bound on history: at least the bytes on storage of the commits before `counted`, if that is not "". */
    tl_time counted;
    uint64_t counted_bytes;
} clean_mark;

/* Gives a zeroed mark if the file is missing or damaged. */
parka_status clean_mark_load(const tbl_env *env, clean_mark *out, parka_error *err);
parka_status clean_mark_store(const tbl_env *env, const clean_mark *mark, parka_error *err);

/* The commits that a clean has yet to deal with. */
typedef struct {
    tl_timeline commits; /* Those after the mark, up to some time, by requested time. */
    bool is_complete;    /* They follow the mark with no gap, and each names its files. */
} clean_backlog;

/* Loads the commits that were requested before `horizon`. The caller clears `out->commits` even after a failure. */
parka_status clean_backlog_load(const tbl_state *state, const clean_mark *mark, const char *horizon, arena *a,
                                clean_backlog *out, parka_error *err);

typedef VEC(const char *) partition_names;

/* Adds the partitions in which a commit that completed before `horizon` superseded files. */
void clean_backlog_partitions(const clean_backlog *backlog, const char *horizon, partition_names *out);
/* Moves the mark past the commits that a clean to `horizon` deals with. */
void clean_mark_advance(clean_mark *mark, const clean_backlog *backlog, const char *horizon);
