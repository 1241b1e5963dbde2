/* Finds where incoming keys live in a file slice, and judges each against what is stored. */
#pragma once

#include "read/merge.h"

enum {
    ARRIVAL_DELETE = 1,
    ARRIVAL_UNORDERED = 2, /* It goes by commit order. */
    ARRIVAL_FORCED = 4,    /* Whatever is stored counts as deleted first. */
};

/* A batch after dedupe: one row for each key. */
typedef struct {
    keymap keys;
    buf winners; /* For each key a uint32: its row. */
    buf flags;   /* For each row a byte. */
    col_array orders;
} arrivals;

typedef struct {
    uint32_t key;
    uint32_t position; /* In the base file, or KEY_ABSENT for a key that only the logs have. */
    bool live;         /* Else it is deleted, but still in the base file. */
    bool tombstone;    /* It is deleted with an ordering value. */
    bool wins;         /* The incoming row replaces what is there. */
    bool folds;        /* A reader would agree with that if the row went to a log. */
} located_key;

/* Appends located_keys to `found`, those in the base file first and in its order. Appends to `group_ends`, if that is
 * empty, a uint64 for each row group of the base file. */
parka_status locate_keys(const read_context *context, const view_slice *slice, const arrivals *incoming, buf *found,
                         buf *group_ends, parka_error *err);
