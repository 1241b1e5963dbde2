/* Writes one log file, block by block. */
#pragma once

#include "datafile/target.h"

typedef struct {
    write_target *target;
    arena a;
    const char *compacts;
    tl_write_stat stat;
    store_upload *upload;
    buf blocks;
} log_writer;

/* The columns of a data block. */
typedef struct log_layout {
    col_set columns; /* Of the stored schema. */
    col_field schema;
    const char *json;
    bool is_partial; /* It lacks some that a whole row has. */
} log_layout;

/* Takes those of `wanted` that go into files. The result lives in `a`. */
parka_status log_layout_make(const write_target *target, const col_set *wanted, arena *a, log_layout *out,
                             parka_error *err);

/* Starts the slice's next log. In a log compaction, `compacts` lists the instants whose blocks this log stands for;
 * otherwise it is NULL. The caller closes `out` even after a failure. */
parka_status log_writer_open(write_target *target, const view_slice *slice, const char *compacts, log_writer *out,
                             parka_error *err);
/* Rows of the stored schema. `positions`, unless NULL, has the row of the base file that each replaces. */
parka_status log_writer_add_rows(log_writer *writer, const col_array *rows, const uint32_t *positions,
                                 parka_error *err);
/* The same for the layout's columns alone. The others may be missing from `rows`. */
parka_status log_writer_add_columns(log_writer *writer, const log_layout *layout, const col_array *rows,
                                    parka_error *err);
/* As for log_deletes_write. */
parka_status log_writer_add_deletes(log_writer *writer, const col_array *record_keys, const col_array *ordering,
                                    parka_error *err);
/* Makes the file durable, and adds its stat to the transaction. */
parka_status log_writer_finish(log_writer *writer, parka_error *err);
void log_writer_close(log_writer *writer);
