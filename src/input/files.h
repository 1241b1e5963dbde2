/* Reads the input files of a write, which may be Parquet, CSV or JSON, as one stream of batches with one schema. */
#pragma once

#include "column/source.h"
#include "input/file.h"

typedef struct {
    store_options storage;
    /* The table's schema, or NULL. A text column that matches a column here takes its type and format, and a JSON
     * record may leave any of these columns out. It must outlive the source. */
    const col_field *table_schema;
    text_list key_fields, partition_fields, ordering_fields; /* Of the table, or of the one that is to be made. */
    bool is_excerpt;                                         /* See text_options. */
    bool only_named;                                         /* Leave out the table's columns that no file has. */
    const parka_write_options *write; /* Unless NULL, has the progress callback for the first pass over text. */
    text_bad_records *bad_lines;      /* Unless NULL, takes the bad records of text, which then fail no file. */
    notice_list *notices;             /* May be NULL. Must outlive the source. */
    const input_file *files;          /* Closed files that the caller has listed itself. They come before the paths. */
    size_t num_files;
} files_request;

/* Reads `input->paths`, which may be folders, in order, decoding ahead on `pool` with at most about an eighth of the
 * memory limit.
 *
 * Text columns that the table lacks are inferred from the whole input. Every text column is nullable. Several files
 * must have the same columns, in any order. A missing, damaged or malformed file is PARKA_BAD_INPUT, with its name and
 * the line or column. */
parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, const files_request *request,
                        col_source **out, parka_error *err);
