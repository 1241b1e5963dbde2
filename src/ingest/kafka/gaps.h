/* Fills the gaps in Debezium's rows. A gap is a large value that an update did not change, and for which Debezium sent
 * a placeholder (see decode/unavailable.h).
 *
 * A gap takes the value of the version that its row replaces, which is an earlier row of the batch or the row in the
 * table. A row whose key has changed takes it from the version that the delete of its old key removed. */
#pragma once

#include "column/array.h"
#include "ingest/sink.h"

#define NO_ROW UINT32_MAX

/* For arrays of some types Debezium has no placeholder, and sends null. That may also be a real null, so it is never
 * filled. Instead the row is rejected if the array that it would replace is large enough to have been left out. */
typedef enum { GAP_NONE, GAP_PLACEHOLDER, GAP_NULL_IN_UPDATE, GAP_NULL_IN_INSERT } gap_kind;

static inline gap_kind gap_of_null(char op) { return op == 'c' ? GAP_NULL_IN_INSERT : GAP_NULL_IN_UPDATE; }

typedef struct {
    uint32_t row, column;
    gap_kind kind;
} row_gap;

typedef enum {
    GAPS_FILLED,
    GAPS_UNKNOWN,    /* A gap has no value, so the row must not be stored. */
    GAPS_SUPERSEDED, /* The row is dropped, which loses nothing, since another version of its key wins. */
} gaps_outcome;

typedef struct {
    bool deletes;
    bool is_refused;         /* By the write, so it replaces no version. */
    uint32_t old_key_delete; /* The row that deletes this one's old key, or NO_ROW. */
    /* Results. */
    gaps_outcome outcome;
    uint32_t unknown_column;
    gap_kind unknown_kind;
} gap_row;

typedef struct {
    const row_gap *at;
    size_t count;
    gap_row *rows; /* One for each row of the batch. */
    size_t most_stored_bytes;
    bool is_too_large; /* The failure came from reading more than `most_stored_bytes` from the table. */
} gap_list;

parka_status gaps_fill(const ingest_sink *sink, col_array *batch, gap_list *gaps, parka_error *err);
