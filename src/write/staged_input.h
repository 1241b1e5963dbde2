/* The rows of a write, converted to the table's types and spooled by partition, and what the caller wants done with
 * them. They are read from the caller once, and every attempt at the write starts from them. */
#pragma once

#include "column/source.h"
#include "datafile/target.h"
#include "table/constraints.h"
#include "util/vec.h"

/* An edit is a change to a key that a file group has. It is a staged row followed by two int32 columns: the key's
 * position in the base file (or KEY_ABSENT), and an edit_kind. */
enum { EDIT_POSITION, EDIT_KIND, EDIT_COLUMNS };
typedef enum { EDIT_PUT, EDIT_DELETE, EDIT_DELETE_IF_NEWER } edit_kind;

/* Where a row's key may be stored already. A row's home is the partition that its own values lead to. */
typedef enum {
    KEY_SCOPE_PARTITION,  /* Only in its own partition. */
    KEY_SCOPE_HOME_FIRST, /* Anywhere. Each partition is tagged by itself, which holds if no key crosses partitions. */
    KEY_SCOPE_TABLE,      /* Anywhere, and all partitions are tagged together. */
} key_scope_kind;

/* The staged rows of one partition. */
typedef struct {
    const char *path;
    spool input; /* Staged rows, or once they have been streamed to files, their keys. */
    /* In an overwrite, fingerprints of the partition values that may have aliases; see write/stage/aliases.h. */
    VEC(uint64_t) partition_values;

    /* The rest is used only while rows are streamed straight to files; see write/stage/bulk_insert.h. */
    const struct staged_input *owner;
    struct rolling_writer *stream;
    pool_job job;
    col_array rows_in_flight; /* The batch that `job` is writing. */
    spool streamed_keys;
    col_array last_key;
    bool unsorted; /* Some key was not greater than the one before. */
    int64_t streamed_rows;
} write_input;

/* What is particular to a partial upsert (write/partial_upsert.h). It is zeroed for any other write, and for one whose
 * input has every column. */
typedef struct {
    const bool *is_lacking;          /* For each staged column. */
    bool lacks_partition;            /* So each row stays in the partition that has its key. */
    const char *needed_by_new_rows;  /* A column that the input lacks, and that cannot be null; or NULL. */
    const struct log_layout *layout; /* Of its partial logs. NULL if it has to log whole rows. */
    bool skips_stored_values;        /* So far, no row has had to be completed. */
} staged_partial;

typedef struct staged_input {
    write_target *target;
    parka_write_options options;
    bad_record_sink *bad_records; /* Takes bad rows, which otherwise fail the write. */
    bool reloads;                 /* The write overwrites partitions with their own rows, for a repair. */
    tl_file_group_ids renewed;    /* File groups that get a new base file in any case. */
    bool renews_all;              /* Those are all that the table has. */
    staged_partial partial;

    /* The layouts of a staged row, of an edit, and of a row that is only a key. A staged row has the table's columns,
     * or in a delete just those that find a row. With `has_flag`, a last boolean column marks the deletes. */
    col_field row, edit_row, key_row;
    bool has_flag;
    tbl_constraints constraints; /* Bound to `row`. */
    bool rests_on_stored_rows;   /* The new schema is right only for the files that the target's first state has. */

    key_scope_kind scope;
    bool may_tag_home_first; /* Until the input's columns have settled `scope`: whether the index allows that. */
    bool names_no_partition; /* The write is a delete, which then looks in every partition. */
    bool keys_are_unique;    /* No key is stored twice, as of the latest state that the write has read. */
    bool keys_rise;          /* Each key of the input is greater than the one before. */
    bool buckets_checked;

    VEC(write_input *) inputs;
    bool streamed;      /* The rows have gone to files already; see write/stage/bulk_insert.h. */
    write_input *mixed; /* Under KEY_SCOPE_TABLE this has every row, in order, and the others only name partitions. */
    spool origins;      /* Under KEY_SCOPE_HOME_FIRST, the number of the input that each row went to. */
} staged_input;

static inline bool staged_replaces(const staged_input *staged) {
    return staged->options.mode == PARKA_OVERWRITE || staged->options.mode == PARKA_OVERWRITE_PARTITIONS;
}

/* Whether a key that is live in the row's own partition needs no further search. An append is refused by it, and an
 * overwrite looks for every key elsewhere. */
static inline bool staged_may_stop_at_home(const staged_input *staged) {
    return staged->keys_are_unique || staged->options.mode == PARKA_APPEND || staged_replaces(staged);
}

static inline checkpoint_store_update staged_checkpoints(const staged_input *staged) {
    return (checkpoint_store_update){staged->options.checkpoints, staged->options.num_checkpoints,
                                     staged->options.mode == PARKA_OVERWRITE || staged->options.restarts_checkpoints};
}

/* Also drops the files that are still being streamed, so it comes before the end of the transaction. Accepts a zeroed
 * one. */
void staged_input_clear(staged_input *staged);
