/* How far the published version is behind the table's timeline. */
#pragma once

#include "publish/head.h"

typedef struct {
    size_t num_commits; /* On the active timeline, that the version does not show. */
    /* The completion time of the first commit that it does not show, or an earlier time; PUB_NOT_SUPERSEDED if it shows
     * all. */
    const char *since;
    bool has_foreign_commits;   /* Another engine made some of those. */
    bool has_discarded_commits; /* A rollback or restore took some that it shows. */
    /* The timeline no longer tells all that happened since, so any file group may have changed. */
    bool is_unaccounted;
} pub_lag;

/* The result borrows from both. */
pub_lag pub_lag_of(const pub_head *head, const tl_timeline *timeline);

static inline bool pub_lag_is_none(pub_lag lag) {
    return !lag.num_commits && !lag.has_discarded_commits && !lag.is_unaccounted;
}

/* The file groups that the commits since `head` wrote or replaced, each once. */
parka_status pub_lag_file_groups(const pub_head *head, const tl_timeline *timeline, arena *a, tl_file_group_ids *out,
                                 parka_error *err);
/* Notes in `head` that it shows the timeline. It borrows from that. */
parka_status pub_lag_reset(pub_head *head, const tl_timeline *timeline, arena *a, parka_error *err);
