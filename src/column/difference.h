/* The difference between two sets of rows: those that only the first has, and those that only the second has.
 *
 * Rows are compared bit for bit, at any depth. So a NaN equals itself, and -0.0 is not 0.0. A row that one side has
 * more often than the other counts that many more times. Removing the `removed` rows from the first set and adding the
 * `added` ones always gives the second. */
#pragma once

#include "column/batch.h"
#include "column/source.h"
#include "column/spool.h"
#include "util/progress.h"

typedef struct {
    spill_area *spill;
    const col_field *schema; /* Both sides are cast to it. */
    /* The columns that tell rows apart, or none. All rows of a key, on both sides, are in the result if any is. So a
     * writer that deletes by key loses no row, and sees a key that is repeated. */
    col_set key;
    progress_meter *progress; /* May be NULL. */

    spool removed, added; /* The result. */
} row_difference;

/* Reads all of `after`, and then all of `before`. The caller clears `difference` even after a failure. */
parka_status difference_compute(row_difference *difference, col_source *before, col_source *after, parka_error *err);
void difference_clear(row_difference *difference);

/* Gives the removed rows and then the added ones, with a last boolean column `flag` that is true for the removed. Of
 * those, only `shown` columns have values, or all if that is NULL. The source lives in `a`, and borrows the rest. */
parka_status difference_open(const row_difference *difference, const char *flag, const col_set *shown, arena *a,
                             col_source **out, parka_error *err);
