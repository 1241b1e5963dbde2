/* What the steps of one write share: intake spools the rows by partition, tagging decides each row's fate, the file
 * writers carry that out, and the transaction publishes it. */
#pragma once

#include "column/source.h"
#include "column/spool.h"
#include "commit/heartbeat.h"
#include "commit/turn.h"
#include "commit/txn.h"
#include "table/context.h"
#include "table/timeline/pending_services.h"

typedef struct rolling_writer rolling_writer;
typedef struct write_tombstones write_tombstones;

/* An edit is a staged row and then these two int32 columns. */
enum { EDIT_POSITION, EDIT_KIND, EDIT_COLUMNS };
typedef enum { EDIT_PUT, EDIT_DELETE, EDIT_DELETE_IF_NEWER } edit_kind;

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

typedef struct {
    const char *path;
    spool input;          /* Staged rows, or once they have been streamed to files, their keys. */
    buf partition_values; /* In an overwrite, uint64 fingerprints of those that have aliases; see write/stage/aliases.h.
                           */

    /* While rows are being streamed. */
    rolling_writer *stream;
    pool_job job;
    col_array flying;
    spool streamed_keys;
    col_array last_key;
    bool unsorted;
    int64_t streamed_rows;
} write_input;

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

/* A heartbeat by which workers know that their driver waits for them. */
typedef struct {
    tl_time name;
    heartbeat *beat;
} job_lease;

typedef struct {
    parka_table *table;
    const tbl_env *env;
    parka_write_options options;
    arena a;
    tbl_state *first_state; /* What the schema and keys were made from. */
    tbl_settings settings;
    tbl_schema table_schema, schema; /* Before and after this write's new columns. */
    col_set file_columns; /* Those of `schema.stored` that go into files: all but dropped partition columns. */
    col_field file_schema;
    const char *schema_json, *stored_json;
    tbl_keys keys;

    /* Staged rows have the table's columns, or for a delete those that find a row, and then any flag. */
    col_field staged, edit, key_row;
    bad_record_sink *bad_records; /* Takes bad rows, which otherwise fail the write. */
    bool has_flag;
    bool everywhere;      /* A delete that names no partition. */
    bool table_wide;      /* A row may meet its key in any partition. Then one of the next two is set. */
    bool home_first;      /* Each partition is tagged by itself, which holds if no key turns out to cross partitions. */
    bool global;          /* All partitions are tagged together. */
    write_input *mixed;   /* If so, this input has every row, in their order, and the others only name partitions. */
    spool origins;        /* Until then, the number of the input that each row went to. */
    bool keys_are_unique; /* No key is stored twice, as of the latest state that the job has read. */
    bool keys_rise;       /* Each key of the input is greater than the one before. */
    bool buckets_checked;
    spill_area spill;
    buf inputs; /* Pointers to write_inputs. */
    bool streamed;
    bool schema_moved;         /* Another writer changed the columns, so the staged rows have to be staged again. */
    bool rests_on_stored_rows; /* Its schema is right only for the files that `first_state` has. */
    bool moves_rows_only;      /* The job is a table service. */
    bool reloads;              /* It overwrites partitions with their own rows, for a repair. */
    write_turn *turn;          /* The caller's, if that retries the whole job; else NULL. */
    tl_group_ids renewed;      /* File groups that get a new base file in any case. */
    atomic_size_t files_made, files_open;

    /* Where the steps run as tasks. */
    const col_field *input_schema; /* NULL in a service. */
    job_lease scratch;

    /* Of the attempt. */
    arena attempt;
    tbl_state *state;
    read_context reader;
    tbl_view view;
    tbl_pending pending;
    write_tombstones *tombstones; /* NULL in a service, and in a table that has no ordering. */
    size_t num_partitions;
    write_partition *partitions; /* By path. */
    tl_commit commit;
    write_txn *txn;

    pthread_t caller;
    parka_progress progress;
    int64_t reported_ms;
    atomic_size_t steps_done;
    size_t steps;
    atomic_bool cancelled;
} write_job;

static inline bool job_is_keyed(const write_job *job) { return job->keys.config->key_fields.count > 0; }
static inline bool job_replaces(const write_job *job) {
    return job->options.mode == PARKA_OVERWRITE || job->options.mode == PARKA_OVERWRITE_PARTITIONS;
}
/* Whether a key that is live in the row's own partition needs no further search. An append is refused by it, and an
 * overwrite looks for every key elsewhere. */
static inline bool job_may_stop_at_home(const write_job *job) {
    return job->keys_are_unique || job->options.mode == PARKA_APPEND || job_replaces(job);
}
static inline checkpoint_store_update job_checkpoints(const write_job *job) {
    return (checkpoint_store_update){job->options.checkpoints, job->options.num_checkpoints,
                                     job->options.mode == PARKA_OVERWRITE};
}

static inline write_input *job_input(const write_job *job, size_t index) {
    return BUF_ITEMS(&job->inputs, write_input *)[index];
}
static inline size_t job_count_inputs(const write_job *job) { return BUF_COUNT(&job->inputs, write_input *); }

static inline const write_partition *job_find_partition(const write_job *job, const char *path) {
    return job->num_partitions
               ? bsearch(&path, job->partitions, job->num_partitions, sizeof *job->partitions, text_order)
               : NULL;
}

/* Checks that parka can write the table. Retains `state`. `out` must not move, and the caller closes it even after a
 * failure. */
parka_status job_open(parka_table *table, tbl_state *state, const parka_write_options *options, write_job *out,
                      parka_error *err);
void job_close(write_job *job);
/* Makes `columns` the table's schema as of this write. */
parka_status job_set_schema(write_job *job, const col_field *columns, parka_error *err);
/* After a note on one of the columns of `schema` has changed. */
parka_status job_restate_schema(write_job *job, parka_error *err);
/* For a service that was planned at `instant`: its files have to be in the schema of that time. */
parka_status job_set_schema_as_of(write_job *job, const char *instant, parka_error *err);
/* For a job that rewrites no stored row: commits the table's new columns together with its own. */
parka_status job_follow_schema(write_job *job, parka_error *err);
/* Frees what was tagged. */
void job_clear_partitions(write_job *job);
/* Frees what the attempt made, but for its transaction. */
void job_end_attempt(write_job *job);

/* Requests the write's instant, and makes it inflight. `held_lock` is as for locked_table_enter. */
parka_status job_begin_txn(write_job *job, store_lease *held_lock, parka_error *err);

/* A phase of `steps` steps, or of unknown length if that is 0. */
void job_enter_phase(write_job *job, const char *phase, size_t steps);
/* Reports progress if this is the caller's thread. PARKA_CANCELLED once the caller has asked to stop. */
parka_status job_poll(write_job *job, parka_error *err);
