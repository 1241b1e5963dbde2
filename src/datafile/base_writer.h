/* Writes one base file, row group by row group. Each row group is encoded from rows, or patched from a row group of the
 * file that this one follows. If the write has fewer files open than it has threads, several row groups of one file are
 * encoded at once. */
#pragma once

#include "datafile/row_group.h"
#include "datafile/target.h"
#include "read/slice/data_file.h"
#include "util/vec.h"

#define BASE_FILE_MOST_IN_FLIGHT 32

typedef parka_status row_group_maker(void *self, size_t index, encoded_row_group *out, parka_error *err);

/* A row group in the making, from `rows` or else by `make`. */
typedef struct {
    pool_job job;
    const base_file *file;
    const col_array *rows;
    col_array copy;
    bool staged;
    int64_t first_row;
    row_group_maker *make;
    void *maker;
    size_t index;
    encoded_row_group row_group;
} row_group_slot;

struct base_file {
    write_target *target;
    arena a;
    tl_write_stat stat;
    const view_slice *previous; /* The slice that it follows. NULL in a new file group. */
    data_file old;              /* The previous base file, if there is one. */
    bool is_patched;            /* Its row groups are made from those of `old`. */
    const char *sequence;       /* The _hoodie_commit_seqno of the rows that this commit writes. */
    size_t number;              /* Among this write's files. */

    store_upload *upload;
    pq_writer *writer;
    bloom_builder bloom;
    VEC(size_t) shrunk_row_groups; /* Those of `old` that lost rows, in rising order. */

    /* The row groups in flight are a ring, and are appended to the file in the order in which they were started. */
    uint64_t rows_encoded;
    size_t row_groups_started, row_groups_finished;
    row_group_slot slots[BASE_FILE_MOST_IN_FLIGHT];
};

/* `previous` is NULL for a new file group. */
parka_status base_file_open(write_target *target, const char *partition, const view_slice *previous, base_file **out,
                            parka_error *err);
parka_status base_file_open_bucket(write_target *target, const char *partition, uint32_t bucket, base_file **out,
                                   parka_error *err);
/* Opens the file group's closing file, to which no rows may be added. */
parka_status base_file_open_closing(write_target *target, const tl_file_group_id *id, base_file **out,
                                    parka_error *err);
/* The id of a new file group, of `bucket` unless that is BUCKET_NONE. NULL when out of memory. */
const char *base_file_new_id(const write_target *target, uint32_t bucket, arena *a);
void base_file_free(base_file *file); /* Accepts NULL. */

/* Adds one row group of staged rows, which get this commit's meta columns. */
parka_status base_file_add_staged(base_file *file, const col_array *rows, parka_error *err);
/* Adds one row group of stored rows: a sparse batch of the full schema, whose commit times, sequence numbers and keys
 * are kept. */
parka_status base_file_add_stored(base_file *file, const col_array *rows, parka_error *err);
/* Whether a row group of `file->old` can be patched with new rows of `edit_bytes`. If not, its rows have to be merged,
 * which cuts them into row groups anew. */
bool base_file_can_patch(const base_file *file, size_t row_group, uint64_t edit_bytes);
/* Adds `count` row groups, which `make` patches from those of `file->old`, several at once. */
parka_status base_file_add_made(base_file *file, size_t count, row_group_maker *make, void *maker, parka_error *err);

/* About what the file would take if it were finished now. */
uint64_t base_file_bytes(const base_file *file);

/* Makes the file durable, writes its change file if it needs one, and adds its stat to the transaction. */
parka_status base_file_finish(base_file *file, parka_error *err);
