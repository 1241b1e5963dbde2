/* Compares a table in the source with its copy, value by value and in little memory.
 *
 * Rows fall into buckets by the hash of their identity. The hashes of the source's rows are added to their buckets, and
 * those of the copy's are subtracted, so equal tables leave only zeros. If they do not, both sides are read once more,
 * and the rows of some buckets that differ are kept, to name their keys. */
#pragma once

#include "mirror/load.h"

typedef enum { COMPARED, COMPARE_AGAIN /* The table was altered or locked meanwhile. */ } compare_outcome;

/* `commit` is the copy's at the readers' snapshot, or NULL for its latest. Adds to `report`: source_rows, copy_rows,
 * differences and more_differences, or else a problem. */
parka_status compare_table(mirror *m, mirror_table *table, pg_readers *readers, const char *commit, json_t *report,
                           compare_outcome *out_outcome, parka_error *err);
