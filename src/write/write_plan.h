/* What one attempt at a write has decided: for each partition, the edits of its file groups and its new rows.
 *
 * Tagging (write/tag) fills the plan from one state of the table, write/apply carries it out, and write/conflict.h
 * compares it with what others committed meanwhile. An attempt that loses clears it, and the next one makes it anew. */
#pragma once

#include "table/timeline/pending_services.h"
#include "util/vec.h"
#include "write/staged_input.h"

typedef struct write_tombstones write_tombstones;

typedef struct {
    int64_t inserts, updates, deletes;
} write_counts;

/* For each row group of a base file, the position just past its last row. */
typedef VEC(uint64_t) row_group_bounds;

/* A stored file group, and what the write does to it. */
typedef struct {
    view_slice slice;
    row_group_bounds row_group_ends; /* Empty until the base file has been probed. */

    /* The edits: rows and deletes for keys that the file group has. There is one spool for each row group, so that a
     * rewrite needs only one in memory. NULL while there are none. */
    size_t num_spools;
    spool *edits;
    write_counts counts;  /* An insert here is a deleted key coming back. */
    const spool *inserts; /* The new rows of its bucket, or NULL. */

    bool rewrites;           /* It gets a new base file, not a log. */
    bool needs_whole_rows;   /* A partial row in a log could take its other values from a logged row that lost. */
    bool takes_inserts;      /* It is the small file that the partition's new rows fill first. */
    bool contested;          /* Another writer may fill it with new rows, so this one does not. */
    bool blind;              /* Its edits were placed without reading it, so it can only get a log. */
    bool may_have_late_rows; /* Some blind edits may lose to the stored rows, so late rows cannot be counted. */
} write_file_group;

static inline bool file_group_is_written(const write_file_group *file_group) {
    return file_group->edits || file_group->rewrites || file_group->inserts;
}

/* Under a bucket index, the new rows of one bucket of a partition. */
typedef struct write_bucket {
    uint32_t number;
    bool is_new; /* It has no file group yet. */
    spool rows;
    struct write_bucket *next;
} write_bucket;

/* A partition in one attempt at the write. */
typedef struct {
    const char *path;
    const write_input *input;
    size_t num_file_groups;
    write_file_group *file_groups;
    spool new_rows;
    const spool *inserts;  /* `new_rows`, or the input itself if all of it is new. */
    spool absent_keys;     /* Key rows; see write/tag/absent.h. The first partition of a scope has those of all. */
    const spool *absent;   /* `absent_keys`, or the input itself if it has only keys. NULL if there was no search. */
    write_bucket *buckets; /* Under a bucket index, the same rows by bucket. */
    int64_t late;          /* Rows that were dropped because their ordering value lost. */
    int64_t moved;         /* Rows that leave it for another partition. */
    bool only_searched;    /* The input has no rows for it, but a global index has to look there. */
} write_partition;

void write_partition_clear(write_partition *partition);

typedef struct {
    write_target *target;
    const staged_input *staged;

    arena a;
    tbl_view view;
    tbl_pending pending;
    write_tombstones *tombstones; /* NULL in a table that has no ordering. */
    size_t num_partitions;
    write_partition *partitions; /* Sorted by path, each once. */
    /* In a task that has been sent the keys of those partitions (write/tag/stored_keys.h); otherwise NULL. */
    const spool *stored_keys;
} write_plan;

/* NULL if the plan has no such partition. */
static inline const write_partition *write_plan_partition(const write_plan *plan, const char *path) {
    if (!plan->num_partitions) return NULL;
    return bsearch(&path, plan->partitions, plan->num_partitions, sizeof *plan->partitions, text_order);
}

/* Frees the partitions, so that the rows can be tagged again against the same state. */
void write_plan_clear_partitions(write_plan *plan);
/* Leaves it ready for another attempt. Accepts a zeroed one. */
void write_plan_clear(write_plan *plan);
