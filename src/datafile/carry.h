/* Carries the rows of a file slice into the base file that follows it. That slice is `file->previous` throughout.
 *
 * Where it can, it copies the old base file's pages and patches in the rows of the logs. Otherwise it merges the slice,
 * and encodes the rows anew. */
#pragma once

#include "column/keys/keymap.h"
#include "datafile/base_writer.h"

/* Opens `file->old`, if the slice has a base file. The functions below need that. */
parka_status carry_open_old(base_file *file, parka_error *err);

/* Carries every live row over unchanged, which is all that a compaction does. */
parka_status carry_all_rows(base_file *file, parka_error *err);
/* Merges and encodes the rows, but for those whose keys are in `left_out`. */
parka_status carry_merged_rows(base_file *file, const keymap *left_out, parka_error *err);

/* Whether the old base file has the columns that the new one needs, under the same names. */
bool carry_may_copy_pages(const base_file *file);
/* Whether the buffered `rows` are enough for a row group. */
bool carry_fills_row_group(const base_file *file, const col_array *rows);
