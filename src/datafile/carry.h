/* Carries the rows of a file slice into the base file that follows it. That slice is `file->previous` throughout.
 *
 * Where it can, it copies the old base file's pages and patches in the rows of the logs. Otherwise it merges the slice,
 * and encodes the rows anew. */
#pragma once

#include "column/keys/keymap.h"
#include "datafile/base_writer.h"
#include "read/slice/reader.h"

/* Opens `file->old`, if the slice has a base file. The functions below need that. */
parka_status carry_open_old(base_file *file, parka_error *err);

/* Carries every live row over unchanged, which is all that a compaction does. */
parka_status carry_all_rows(base_file *file, parka_error *err);

/* Merges and encodes the rows, but for those of some keys: carry_begin, any number of carry_leave_out, and
 * carry_finish. Once the keys outgrow the memory, a pass over the slice's keys marks their rows instead. */
typedef struct {
    base_file *file;
    read_selection selection;
    slice_reader reader;
    keymap left_out;    /* The keys since the last such pass. */
    buf dropped;        /* From those passes, a byte for each merged row; empty before the first. */
    size_t next_row;    /* In the pass in hand. */
    col_array buffered; /* Rows that wait for their row group to fill. */
} carried_rows;

/* `out` must not move, and the caller closes it even after a failure. */
parka_status carry_begin(base_file *file, carried_rows *out, parka_error *err);
parka_status carry_leave_out(carried_rows *carried, const col_array *keys, parka_error *err);
parka_status carry_finish(carried_rows *carried, parka_error *err);
void carry_close(carried_rows *carried);

/* Whether the old base file has the columns that the new one needs, under the same names. */
bool carry_may_copy_pages(const base_file *file);
/* Whether the buffered `rows` are enough for a row group. */
bool carry_fills_row_group(const base_file *file, const col_array *rows);
