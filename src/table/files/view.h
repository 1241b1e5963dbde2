/* The one file-slice view: which files make up each file group, at any point of the timeline.
 *
 * It joins a listing with what the commits say they wrote. A file that its commit does not name is left out, and one
 * that is named but gone stays in as `missing`, so that a query that needs it fails instead of returning fewer rows. */
#pragma once

#include "table/files/listing.h"

typedef struct {
    const char *partition, *file_id;
    const char *name;
    const char *instant;   /* In its name. For a log before version 8, that of its slice. */
    const char *completed; /* Its commit's. If that is archived, see archived.h. */
    file_kind kind;
    uint32_t number;
    uint64_t size;
    bool missing;
    bool unlisted;             /* Known from the cache or a commit alone, so not yet seen to be there. */
    bool is_compacted_log;     /* A log of ours that holds the fold of all that completed before its instant. */
    const tl_instant *writer;  /* The first commit that names it; NULL if the timeline lacks that. */
    const tl_write_stat *stat; /* From the last commit that names it, or NULL. */
} view_file;

typedef struct {
    const char *partition, *file_id;
    size_t num_bases, num_logs, num_changes;
    const view_file *bases, *logs, *changes; /* One after the other, each in the order in which they apply. */
    const tl_instant *replaced_by;
} view_group;

typedef struct {
    const tbl_state *state;
    size_t count;
    view_group *at; /* By partition, then file id. */
} tbl_view;

typedef struct {
    const view_group *group;
    const view_file *base; /* NULL in a group of logs alone. */
    size_t num_logs;
    const view_file **logs;
    tl_as_of as_of; /* Before version 8 a log holds blocks of many commits, and this says which count. */
    const view_file *compacted_log; /* The latest. It is among `logs` only after view_slice_use_compacted_log. */
    /* `logs` before view_slice_use_compacted_log. Plans and commits name these: Spark skips a compacted log that comes
     * without them. */
    size_t num_originals;
    const view_file **originals;
    const char *next_log, *next_log_slice; /* In a task before version 8: what v6_log_name gave its driver. */
    const char *pending; /* A writer's own instant, whose blocks count before it completes; else NULL. */
} view_slice;

/* Lists the `partitions` (sorted, and each once), or the whole table if that is NULL. The view lives in `a`.
 * It may come from the cache, and then lacks what was superseded before the active timeline. PARKA_CONFLICT, here and
 * from view_check_slice, means that a service ran since `state` was read: read it again. */
parka_status view_load(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out, parka_error *err);

/* The same from a listing, with every file that is on storage. */
parka_status view_load_listed(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out,
                              parka_error *err);

/* The same without the completion times of archived files, so its slices may be wrong. It is for checking the files of
 * a table whose archive is damaged. */
parka_status view_load_undated(const tbl_state *state, arena *a, tbl_view *out, parka_error *err);
/* The same from a record of every file that is on storage, in place of the listing. */
parka_status view_load_given(const tbl_state *state, const file_listing *files, arena *a, tbl_view *out,
                             parka_error *err);

const view_group *view_find(const tbl_view *view, const char *partition, const char *file_id);
/* Gives how many groups, from `*first` on, are in the partition. */
size_t view_partition(const tbl_view *view, const char *partition, const view_group **first);

/* A group that does not exist at that time gives a slice with no files. */
parka_status view_slice_at(const tbl_view *view, const view_group *group, tl_as_of as_of, arena *a, view_slice *out,
                           parka_error *err);
/* Puts the compacted log in place of the logs that it stands for. The rows are the same, but not which commit has
 * which. */
void view_slice_use_compacted_log(view_slice *slice);
/* PARKA_HISTORY_CLEANED or PARKA_CORRUPT unless every file of the slice is there, whole. */
parka_status view_check_slice(const tbl_view *view, const view_slice *slice, parka_error *err);
/* The traces of a deleted archive: a group that `commit` (which may be NULL) replaced and of which nothing is known,
 * and a file of a commit, later than `after`, that no timeline lists. */
bool view_lacks_replaced(const tbl_view *view, const tl_commit *commit);
bool view_has_unlisted_commit(const tbl_view *view, const char *after);
/* The earliest instant from which the table can be read, or "". The view is from a listing, with the archive. */
const char *view_earliest_whole(const tbl_view *view);
/* PARKA_HISTORY_CLEANED, naming the earliest instant from which the table can be read. */
parka_status view_refuse_cleaned(const tbl_state *state, const char *what, parka_error *err);

static inline bool view_commit_is_log_compaction(const tl_commit *commit) {
    return commit->by_parka && commit->operation == OPERATION_LOG_COMPACT;
}
static inline bool view_slice_exists(const view_slice *slice) { return slice->base || slice->num_logs; }
static inline const char *view_slice_instant(const view_slice *slice) {
    return (slice->base ? slice->base : slice->logs[0])->instant;
}
uint64_t view_slice_bytes(const view_slice *slice);
