/* Probes one file slice: finds which of the incoming keys it has, and compares each incoming row with the stored
 * version. */
#pragma once

#include "index/lookup.h"
#include "read/slice/merge.h"
#include "util/vec.h"
#include "write/write_plan.h"

/* What is known of an incoming row. */
enum {
    INCOMING_DELETE = 1,
    INCOMING_UNORDERED = 2,   /* It has no ordering value, so it beats whatever came before. */
    INCOMING_FORCED = 4,      /* Whatever is stored counts as deleted first. */
    INCOMING_KEEPS_ORDER = 8, /* A forced delete that is unordered only against what is stored. */
};

/* A batch after dedupe: one row for each key. */
typedef struct {
    keymap keys;
    VEC(uint32_t) winners; /* For each key, the row that won. */
    buf flags;             /* For each row, a byte of the INCOMING_ flags. */
    col_array orders;
    size_t num_late; /* Rows that lost to an earlier one of the batch. */
} incoming_keys;

typedef struct {
    uint32_t key;
    uint32_t position;     /* In the base file, or KEY_ABSENT for a key that only the logs have. */
    bool live;             /* Else it is deleted, but still in the file group's files. */
    bool tombstone;        /* A log deletes it with an ordering value. */
    bool wins;             /* The incoming row replaces what is there. */
    bool log_merge_agrees; /* A reader would pick the same winner if the row went to a log. */
    bool is_logged;
    bool logs_lose;      /* What the logs have of it loses to its base row. */
    uint64_t deleted_at; /* If the incoming row loses to a tombstone: when that was logged, as tombstone_time has it. */
} located_key;

typedef VEC(located_key) located_keys;

typedef struct {
    const view_slice *slice;
    const incoming_keys *incoming;
    const keymap *keys;  /* The incoming ones, or some of them. */
    bool keeps_log_keys; /* A deleted key that only the logs have comes back to this file group, as to its bucket. */
} probe_slice_request;

/* Appends to `found` the keys that the slice has: those in the base file first, and in its order. Fills
 * `row_group_ends` if that is empty. */
parka_status probe_slice_keys(const read_context *context, const probe_slice_request *request, located_keys *found,
                              row_group_bounds *row_group_ends, parka_error *err);

/* Appends the numbers of those `keys` whose latest version in the slice's logs is a delete. Reads no base file. */
parka_status probe_slice_deleted(const read_context *context, const view_slice *slice, const keymap *keys,
                                 key_numbers *numbers, parka_error *err);

/* ---- For a search that has the stored versions from elsewhere (write/tag/stored_keys.h) ---- */

typedef struct {
    const tbl_config *config;
    const incoming_keys *incoming;
    bool deletes_keep_order;
} version_rules;

version_rules version_rules_of(const read_context *context, const incoming_keys *incoming);

/* What one slice has of a key. */
typedef struct {
    const key_version *base; /* NULL if only the logs have it. */
    /* The rest is zeroed if the logs lack it. */
    key_version logged;
    bool is_logged, is_deleted;
    bool gathers; /* As in the slice's merge. */
} stored_versions;

/* Compares an incoming key's row with those. It leaves `deleted_at` to the caller. */
located_key probe_slice_compare(const version_rules *rules, uint32_t key, uint32_t position,
                                const stored_versions *stored);
/* When the entry was logged, as tombstone_time has it. */
uint64_t probe_slice_logged_at(const slice_merge *m, const merge_entry *deleted);
