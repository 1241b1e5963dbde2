/* Writes rows of the table to a plain Parquet file, with the user's columns in their present types. It has the
 * column of record keys too if keys are read from there. */
#pragma once

#include "format/parquet/writer.h"
#include "publish/version.h"
#include "read/slice/data_file.h"

#define PUB_ROWS_FOLDER PUBLISH_FOLDER "/rows"
#define PUB_ROWS_SUFFIX ".parquet"

/* What all the side files of one version have in common. */
typedef struct {
    const read_context *context;
    pq_write_options options;
    col_set columns;  /* Of the full schema. */
    col_field schema; /* Of the files. */
    /* For reading them. They have today's names, whatever the schema's history says. */
    tbl_schema present;
    read_context reading;
} side_layout;

/* `out` must not move. */
parka_status side_layout_init(const read_context *context, const pub_schema *schema, const pq_write_options *options,
                              arena *a, side_layout *out, parka_error *err);

typedef struct {
    const side_layout *layout;
    store_upload *upload;
    pq_writer *writer;
    col_array waiting; /* The next row group. */
} side_writer;

/* The caller closes `out` even after a failure. */
parka_status side_writer_open(const side_layout *layout, const char *key, side_writer *out, parka_error *err);
/* `sparse` is a batch of the full schema. Unless it is empty, it has the layout's columns. */
parka_status side_writer_add(side_writer *side, const col_array *sparse, parka_error *err);
parka_status side_writer_finish(side_writer *side, parka_error *err);
void side_writer_close(side_writer *side);

/* The caller closes `out` even after a failure. */
parka_status side_file_open(const side_layout *layout, const char *key, data_file *out, parka_error *err);
