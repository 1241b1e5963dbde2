/* What one attempt at a write has decided: for each partition, the edits of its file groups and its new rows.
 *
 * Tagging (write/tag) fills the plan from one state of the table, write/apply carries it out, and write/conflict.h
 * compares it with what others committed meanwhile. An attempt that loses clears it, and the next one makes it anew. */
#pragma once

#include "table/timeline/pending_services.h"
#include "write/staged_input.h"

typedef struct write_tombstones write_tombstones;

typedef struct {
    int64_t inserts, updates, deletes, late;
} write_counts;

typedef struct {
    view_slice slice;
    buf group_ends; /* A uint64 for each row group of the base file. */
    size_t num_spools;
    spool *edits; /* One for each row group, so that a rewrite needs only one in memory. NULL while there are none. */
    write_counts counts; /* An insert here is a deleted key coming back. */
    bool rewrites;       /* It gets a new base file, not a log. */
    bool takes_inserts;
    bool contested;       /* Another writer may fill it with new rows, so this one does not. */
    bool blind;           /* Its edits were placed without reading it, so it can only get a log. */
    bool unjudged;        /* Some of those may lose to the stored rows. */
    const spool *inserts; /* The new rows of its bucket, or NULL. */
} write_group;

static inline bool group_is_written(const write_group *group) {
    return group->edits || group->rewrites || group->inserts;
}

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
    size_t num_groups;
    write_group *groups;
    spool new_rows;
    const spool *inserts;  /* `new_rows`, or the input itself if all of it is new. */
    spool absent_keys;     /* Key rows; see write/tag/absent.h. The first partition of a scope has those of all. */
    const spool *absent;   /* `absent_keys`, or the input itself if it has only keys. NULL if there was no search. */
    write_bucket *buckets; /* Under a bucket index, the same rows by bucket. */
    int64_t late;
    int64_t moved;      /* Rows that leave it for another partition. */
    bool only_searched; /* The input has no rows for it, but a global index has to look there. */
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
    write_partition *partitions; /* By path. */
} write_plan;

/* NULL if the plan has no such partition. */
static inline const write_partition *write_plan_partition(const write_plan *plan, const char *path) {
    if (!plan->num_partitions) return NULL;
    return bsearch(&path, plan->partitions, plan->num_partitions, sizeof *plan->partitions, text_order);
}

/* Frees what was tagged. */
void write_plan_clear_partitions(write_plan *plan);
/* Leaves it ready for another attempt. Accepts a zeroed one. */
void write_plan_clear(write_plan *plan);
