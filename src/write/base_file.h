/* A base file being written, row group by row group. The columns of each are encoded side by side on the pool. */
#pragma once

#include "format/parquet/rewrite.h"
#include "index/bloom.h"
#include "read/stored.h"
#include "write/job.h"

typedef struct {
    write_job *job;
    arena a;
    tl_write_stat stat;
    const view_slice *previous; /* NULL in a new group. */
    stored_rows old;            /* The previous base file, if row groups are patched from it. */
    const char *sequence;
    size_t number; /* Among this write's files. */
    store_upload *upload;
    pq_writer *writer;
    bloom_builder bloom;
    size_t num_groups;
} base_file;

/* `previous` is NULL for a new file group. */
parka_status base_file_open(write_job *job, const char *partition, const view_slice *previous, base_file **out,
                            parka_error *err);
parka_status base_file_open_bucket(write_job *job, const char *partition, uint32_t bucket, base_file **out,
                                   parka_error *err);
/* The id of a new file group, of `bucket` unless that is BUCKET_NONE. NULL when out of memory. */
const char *base_file_new_id(const write_job *job, uint32_t bucket, arena *a);
void base_file_free(base_file *file); /* Accepts NULL. */

/* Each of these adds one row group. */
parka_status base_file_add_staged(base_file *file, const col_array *rows, parka_error *err);
/* A sparse batch of the full schema, whose commit times, sequence numbers and keys are kept. */
parka_status base_file_add_stored(base_file *file, const col_array *rows, parka_error *err);
/* A row group of `file->old`. `edits->values` is staged rows; `appended` is those that it appends, by themselves. */
parka_status base_file_add_patched(base_file *file, size_t group, const pq_edits *edits, const col_array *appended,
                                   parka_error *err);

/* The same, where `edits->values` is a sparse batch of the full schema, whose commit times are kept. */
parka_status base_file_add_merged(base_file *file, size_t group, const pq_edits *edits, parka_error *err);

/* About what the file would take if it were finished now. */
uint64_t base_file_bytes(const base_file *file);

/* Makes the file durable, writes its change file if it needs one, and adds its stat to the transaction. */
parka_status base_file_finish(base_file *file, parka_error *err);
