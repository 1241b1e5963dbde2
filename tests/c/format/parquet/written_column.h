/* For tests of the Parquet encoder: random columns, and files of one column that are checked against them. */
#pragma once

#include "check.h"
#include "format/parquet/rewrite.h"

/* A random type, at times nested. */
const col_field *written_random_field(arena *a, uint64_t *seed);
/* Values in a random style: few or many, rising, in runs, with or without nulls. */
col_array written_random_values(const col_field *field, size_t rows, uint64_t *seed);

typedef struct {
    buf bytes;
    io_input *input;
    pq_file *file;
} written_file;

/* Writes a file of one chunk, which it frees, and opens it. */
written_file written_open(const col_field *field, pq_chunk *chunk);
written_file written_encode(const pq_write_options *options, const col_array *values);
void written_close(written_file *file);

/* Replaces `file` by its rewritten self. */
pq_rewrite_counts written_rewrite(written_file *file, const pq_write_options *options, const col_field *field,
                                  const pq_edits *edits);

/* The file holds exactly these rows, and its dictionaries, statistics and page index are true and tight. */
void written_check(const written_file *file, const col_array *wanted);
size_t written_pages(const written_file *file);
