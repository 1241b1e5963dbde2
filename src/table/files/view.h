/* The file-system view: which files make up each file group, at any point of the timeline.
 *
 * A file group is all the versions of one set of rows, named by a partition and a file id. Its slice as of a time is
 * its latest base file then, with the logs that were written after that file. The view is built from three sources:
 * a listing or the cache (table/files/cache.h), and the files that the active commits say they wrote. It belongs to
 * one state, and never changes once it is loaded.
 *
 * States of a file
 *
 *    listed     it is on storage, and committed
 *    unlisted   the cache or a commit names it, and storage has not been asked; view_check_slice may look
 *    missing    a commit names it, but the listing lacks it
 *
 * A file that is not committed is not in the view. That covers the files of pending and rolled-back writes, and a
 * file that bears a commit's instant but which the commit does not name.
 *
 * Invariants
 *
 *   1. File groups are sorted by partition and then file id. Each appears once, and has at least one file.
 *   2. All files lie in one array. A file group's base files come first, then its logs, then its change files, and each
 *      kind is sorted by the instant in its name.
 *   3. No file appears twice, and none is both `unlisted` and `missing`.
 *   4. A file's `writer`, if it has one, is a completed commit.
 *   5. A missing file stays in the view, so that a query that needs it fails instead of returning fewer rows.
 *   6. The cache changes no slice that it covers: a listing would give the same files. */
#pragma once

#include "table/files/listing.h"

typedef struct {
    const char *partition, *file_id;
    const char *name;
    const char *instant;   /* In its name. For a log before version 8, that of its slice. */
    const char *completed; /* Its commit's. If that is archived, see archived.h. */
    file_kind kind;
    uint32_t number; /* A log's number among those of the same instant. */
    uint64_t size;
    uint64_t cached_size; /* Before version 8: the size that the cache gives it, or 0 if the cache lacks it. */
    bool missing;
    bool unlisted;             /* Known from the cache or a commit alone, so not yet seen to be there. */
    bool is_compacted_log;     /* A log of ours that stands for all the logs that completed before its instant. */
    const tl_instant *writer;  /* The first commit that names it; NULL if the timeline lacks that. */
    const tl_write_stat *stat; /* From the last commit that names it, or NULL. */
} view_file;

typedef struct {
    const char *partition, *file_id;
    size_t num_bases, num_logs, num_changes;
    const view_file *bases, *logs, *changes; /* One after the other, each in the order in which they apply. */
    /* The clustering or overwrite that ended the file group, or NULL. If the state lacks it, it has only its times. */
    const tl_instant *replaced_by;
} view_file_group;

typedef struct {
    const tbl_state *state;
    size_t count;
    view_file_group *at; /* By partition, then file id. */
    bool is_cached;      /* Then it lacks no file group but those that were closed before its first commit. */
} tbl_view;

typedef struct {
    const view_file_group *group;
    const view_file *base; /* NULL if the file group has only logs. */
    size_t num_logs;
    const view_file **logs;
    tl_as_of as_of; /* Before version 8 a log holds blocks of many commits, and this says which count. */
    const view_file *compacted_log; /* The latest. It is among `logs` only after view_slice_use_compacted_log. */

    /* What `logs` was before view_slice_use_compacted_log. Plans and commits name these, because Spark skips a
     * compacted log that comes without the logs that it stands for. */
    size_t num_originals;
    const view_file **originals;
    const char *next_log,
        *next_log_slice; /* In a worker before version 8: the name that the driver chose for a new log. */
    const char *pending; /* A writer's own instant, whose blocks count before it completes; else NULL. */
} view_slice;

/* Loads the view of the `partitions`, which are sorted and distinct, or of the whole table if that is NULL. The view
 * lives in `a`. It may come from the cache, and then lacks the files that were superseded before the active
 * timeline.
 *
 * PARKA_CONFLICT, here and from view_check_slice, means that a service has run since `state` was read. The caller
 * reads the table again. */
parka_status view_load(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out, parka_error *err);

/* As view_load, but always from a listing, so that the view has the superseded files too. */
parka_status view_load_listed(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out,
                              parka_error *err);

/* As view_load_listed, but without the completion times of archived files, so its slices may be wrong. It is for
 * checking the files of a table whose archive is damaged. */
parka_status view_load_undated(const tbl_state *state, arena *a, tbl_view *out, parka_error *err);
/* As view_load_listed, with `files` in place of the listing. The metadata table supplies them. */
parka_status view_load_given(const tbl_state *state, const file_listing *files, arena *a, tbl_view *out,
                             parka_error *err);

const view_file_group *view_find(const tbl_view *view, const char *partition, const char *file_id);
/* Returns how many file groups the partition has, and points `*first` at the first of them. */
size_t view_partition(const tbl_view *view, const char *partition, const view_file_group **first);

/* A file group that does not exist at that time gives a slice with no files. */
parka_status view_slice_at(const tbl_view *view, const view_file_group *file_group, tl_as_of as_of, arena *a,
                           view_slice *out, parka_error *err);
/* Puts the compacted log in place of the logs that it stands for. The slice's rows stay the same, but its blocks no
 * longer show what each commit did. */
void view_slice_use_compacted_log(view_slice *slice);
/* PARKA_HISTORY_CLEANED or PARKA_CORRUPT unless every file of the slice is there, whole. */
parka_status view_check_slice(const tbl_view *view, const view_slice *slice, parka_error *err);
/* The same, but it does not look for a file of which the handle has kept something. That file was there, and a search
 * for keys is unlikely to read it. */
parka_status view_check_uncached(const tbl_view *view, const view_slice *slice, parka_error *err);
/* Whether the view has lost all that the file group held before `commit` replaced it. */
bool view_lacks_past_of(const tbl_view *view, const tl_commit *commit, const tl_file_group_id *id);
/* These two detect a deleted archive. The first finds a file group that `commit` (which may be NULL) replaced, and
 * whose past the view lacks. The second finds a file from a commit, later than `after`, that no timeline
 * lists. */
bool view_lacks_replaced(const tbl_view *view, const tl_commit *commit);
bool view_has_unlisted_commit(const tbl_view *view, const char *after);
/* The earliest instant from which the table can be read, or "". The view must come from a listing, and its state
 * must have the archive. */
const char *view_earliest_whole(const tbl_view *view);
/* PARKA_HISTORY_CLEANED, naming the earliest instant from which the table can be read. */
parka_status view_refuse_cleaned(const tbl_state *state, const char *what, parka_error *err);

static inline bool view_commit_is_log_compaction(const tl_commit *commit) {
    return commit->by_parka && commit->operation == OPERATION_LOG_COMPACT;
}
/* Whether the log is known to bear the instant of its slice rather than its commit's. A table whose version has changed
 * has logs of both kinds in its history. */
static inline bool view_log_names_slice(const view_file *log) {
    return log->writer && strcmp(log->instant, log->writer->requested) != 0;
}
static inline bool view_slice_exists(const view_slice *slice) { return slice->base || slice->num_logs; }
static inline const char *view_slice_instant(const view_slice *slice) {
    return (slice->base ? slice->base : slice->logs[0])->instant;
}
uint64_t view_slice_bytes(const view_slice *slice);
