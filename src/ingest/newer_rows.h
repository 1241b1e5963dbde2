/* Finds when the keys of some incoming rows were last written or deleted in the table. A retry needs this, because a
 * record that has waited in the quarantine must not undo a change that came after it. */
#pragma once

#include "ingest/sink.h"
#include "read/scan.h"
#include "util/vec.h"

typedef VEC(tl_time) commit_times;

typedef struct {
    ingest_sink *sink;
    int64_t since_ms;               /* Earlier changes do not count. */
    const commit_times *own_writes; /* The requested times of commits that do not count either. */
    tbl_state *state;               /* With its archive. */
    parka_scan snapshot;            /* For the write's `unchanged_since`, so that nothing slips in after this look. */
    arena a;
    text_list columns;
    bool misses_deletes; /* Some deletes could not be seen, because their history is cleaned. */
} newer_rows;

/* The table must have a key. `out` must not move, and the caller clears it even after a failure. */
parka_status newer_rows_open(ingest_sink *sink, int64_t since_ms, const commit_times *own_writes, newer_rows *out,
                             parka_error *err);
void newer_rows_clear(newer_rows *newer);

/* Gives, for each row of `batch`, the time in ms since 1970 at which its key was last changed. The time is 0 if the key
 * has not changed since `since_ms`, or if the ordering values will decide between the row and the stored one. */
parka_status newer_rows_find(newer_rows *newer, const col_array *batch, int64_t *out_ms, parka_error *err);
