/* When the keys of some incoming rows were last written or deleted in the table. A record that has waited in the
 * quarantine must not undo what came after it. */
#pragma once

#include "ingest/sink.h"
#include "read/scan.h"

typedef struct {
    ingest_sink *sink;
    int64_t since_ms;      /* Earlier changes do not count. */
    const buf *own_writes; /* The tl_time of each commit that does not count either. */
    tbl_state *state;      /* With its archive. */
    parka_scan snapshot;   /* For the write's `unchanged_since`, so that nothing slips in after this look. */
    arena a;
    text_list columns;
    bool misses_deletes; /* The history that would show them is cleaned. */
} newer_rows;

/* The table has a key. `out` must not move, and the caller clears it even after a failure. */
parka_status newer_rows_open(ingest_sink *sink, int64_t since_ms, const buf *own_writes, newer_rows *out,
                             parka_error *err);
void newer_rows_clear(newer_rows *newer);

/* Gives, for each row of `batch`, when its key was changed in ms since 1970. It is 0 if the key was not, or if the
 * ordering values will decide between the row and the stored one. */
parka_status newer_rows_find(newer_rows *newer, const col_array *batch, int64_t *out_ms, parka_error *err);
