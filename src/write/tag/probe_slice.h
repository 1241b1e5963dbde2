/* Finds where incoming keys live in a file slice, and judges each against what is stored. */
#pragma once

#include "read/slice/merge.h"

enum {
    INCOMING_DELETE = 1,
    INCOMING_UNORDERED = 2,   /* It goes by commit order. */
    INCOMING_FORCED = 4,      /* Whatever is stored counts as deleted first. */
    INCOMING_KEEPS_ORDER = 8, /* A forced delete that is unordered only against what is stored. */
};

/* A batch after dedupe: one row for each key. */
typedef struct {
    keymap keys;
    buf winners; /* For each key a uint32: its row. */
    buf flags;   /* For each row a byte. */
    col_array orders;
    size_t num_late; /* Rows that lost to an earlier one of the batch. */
} incoming_keys;

typedef struct {
    uint32_t key;
    uint32_t position;   /* In the base file, or KEY_ABSENT for a key that only the logs have. */
    bool live;           /* Else it is deleted, but still in the group's files. */
    bool tombstone;      /* A log deletes it with an ordering value. */
    bool wins;           /* The incoming row replaces what is there. */
    bool folds;          /* A reader would agree with that if the row went to a log. */
    uint64_t deleted_at; /* If the incoming row loses to a tombstone: when that was logged, as tombstone_time has it. */
} located_key;

typedef struct {
    const view_slice *slice;
    const incoming_keys *incoming;
    const keymap *keys;  /* The incoming ones, or some of them. */
    bool keeps_log_keys; /* A deleted key that only the logs have comes back to this group, as to its bucket. */
} probe_slice_request;

/* Appends located_keys to `found`, those in the base file first and in its order. Appends to `group_ends`, if that is
 * empty, a uint64 for each row group of the base file. */
parka_status probe_slice_keys(const read_context *context, const probe_slice_request *request, buf *found,
                              buf *group_ends, parka_error *err);

/* Appends the uint32 numbers of those `keys` whose last word in the slice's logs is a delete. Reads no base file. */
parka_status probe_slice_deleted(const read_context *context, const view_slice *slice, const keymap *keys, buf *numbers,
                                 parka_error *err);
