/* A base file being written, row group by row group. Where a write has fewer files open than threads to fill, several
 * groups of one file are encoded at once. */
#pragma once

#include "datafile/row_group.h"
#include "datafile/target.h"
#include "read/slice/data_file.h"

#define BASE_FILE_MOST_IN_FLIGHT 32

typedef parka_status group_maker(void *self, size_t index, row_group *out, parka_error *err);

/* A row group in the making, from `rows` or else by `make`. */
typedef struct {
    pool_job job;
    const base_file *file;
    const col_array *rows;
    col_array copy;
    bool staged;
    int64_t first_row;
    group_maker *make;
    void *maker;
    size_t index;
    row_group group;
} group_slot;

struct base_file {
    write_target *target;
    arena a;
    tl_write_stat stat;
    const view_slice *previous; /* NULL in a new group. */
    data_file old;              /* The previous base file, if there is one. */
    bool is_patched;            /* Its row groups are made from those of `old`. */
    const char *sequence;
    size_t number; /* Among this write's files. */
    store_upload *upload;
    pq_writer *writer;
    bloom_builder bloom;
    buf shrunk_groups; /* A size_t for each row group of `old` that lost rows, in rising order. */
    uint64_t rows_encoded;
    size_t groups_started, groups_finished;
    group_slot slots[BASE_FILE_MOST_IN_FLIGHT];
};

/* `previous` is NULL for a new file group. */
parka_status base_file_open(write_target *target, const char *partition, const view_slice *previous, base_file **out,
                            parka_error *err);
parka_status base_file_open_bucket(write_target *target, const char *partition, uint32_t bucket, base_file **out,
                                   parka_error *err);
/* The id of a new file group, of `bucket` unless that is BUCKET_NONE. NULL when out of memory. */
const char *base_file_new_id(const write_target *target, uint32_t bucket, arena *a);
void base_file_free(base_file *file); /* Accepts NULL. */

/* Each of these adds one row group. */
parka_status base_file_add_staged(base_file *file, const col_array *rows, parka_error *err);
/* A sparse batch of the full schema, whose commit times, sequence numbers and keys are kept. */
parka_status base_file_add_stored(base_file *file, const col_array *rows, parka_error *err);
/* Whether a row group of `file->old` can be patched with new rows of `edit_bytes`. If not, its rows have to be merged,
 * which cuts them into row groups anew. */
bool base_file_can_patch(const base_file *file, size_t group, uint64_t edit_bytes);
/* Adds `count` row groups, which `make` patches from those of `file->old`, several at once. */
parka_status base_file_add_made(base_file *file, size_t count, group_maker *make, void *maker, parka_error *err);

/* About what the file would take if it were finished now. */
uint64_t base_file_bytes(const base_file *file);

/* Makes the file durable, writes its change file if it needs one, and adds its stat to the transaction. */
parka_status base_file_finish(base_file *file, parka_error *err);
