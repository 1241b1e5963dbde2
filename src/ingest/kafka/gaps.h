/* Fills the gaps in Debezium's rows: the large values that an update left alone, and for which it sent a placeholder.
 * Each takes the value of the version that its row replaces, which is an earlier row of the batch or the stored one.
 * A row whose key has changed takes it from the version that the delete of its old key removed. */
#pragma once

#include "column/array.h"
#include "ingest/sink.h"

#define NO_ROW UINT32_MAX

/* Arrays of some types have no placeholder, and come as null. That may as well be a real null, so it is never filled:
 * the row is refused if the array that it would replace is large. */
typedef enum { GAP_NONE, GAP_PLACEHOLDER, GAP_NULL_IN_UPDATE, GAP_NULL_IN_INSERT } gap_kind;

static inline gap_kind gap_of_null(char op) { return op == 'c' ? GAP_NULL_IN_INSERT : GAP_NULL_IN_UPDATE; }

typedef struct {
    uint32_t row, column;
    gap_kind kind;
} row_gap;

typedef enum {
    GAPS_FILLED,
    GAPS_UNKNOWN,    /* The row must not be stored. */
    GAPS_SUPERSEDED, /* The same, but that is no loss, since another version of its key stands. */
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
    gap_row *rows; /* One for each of the batch. */
    size_t most_stored_bytes;
    bool is_too_large; /* Set with the failure of reading more than that. */
} gap_list;

parka_status gaps_fill(const ingest_sink *sink, col_array *batch, gap_list *gaps, parka_error *err);
