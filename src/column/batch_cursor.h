/* Tracks the reading of numbered parts, such as row groups, in batches that fit a memory budget.
 *
 * A part is planned as one batch, from the mean size of its rows. But only decoding shows how the bytes are really
 * spread. So a read gives up once it has outgrown its budget, and is tried again with fewer rows; the part then takes
 * several batches. Start as {.part = part}. */
#pragma once

#include "util/mem.h"

typedef struct {
    size_t part;
    size_t rows_done; /* In that part. */
    size_t most_rows; /* For the next try; 0 for all that are left. */
} batch_cursor;

/* How many of the part's `rows` to try next. A single row has to be read whatever its size. */
static inline size_t batch_cursor_count(const batch_cursor *cursor, size_t rows) {
    size_t left = rows - cursor->rows_done;
    return cursor->most_rows ? MIN(left, cursor->most_rows) : left;
}

/* After `count` rows did not fit. */
static inline void batch_cursor_shrink(batch_cursor *cursor, size_t count) { cursor->most_rows = (count + 3) / 4; }

/* After `count` of the part's `rows` were read, into `bytes` of the `budget_bytes`. */
static inline void batch_cursor_advance(batch_cursor *cursor, size_t count, size_t rows, size_t bytes,
                                        size_t budget_bytes) {
    cursor->rows_done += count;
    if (cursor->rows_done == rows) *cursor = (batch_cursor){.part = cursor->part + 1};
    else if (bytes < budget_bytes / 4) cursor->most_rows = 4 * count;
}
