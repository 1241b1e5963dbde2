/* Stored keys as rows. Where many tasks look for keys in the same file slices, each slice is read only once, into rows
 * that say what it has of each key. Those go to the tasks by the hash of the key, and stand in for probing the slices.
 *
 * A key has a row for each place in the base file, and one more if the logs have it. */
#pragma once

#include "write/tag/probe_slice.h"

enum { STORED_KEY, STORED_SLICE, STORED_POSITION, STORED_FLAGS, STORED_LOGGED_AT, STORED_ORDER, STORED_COLUMNS };

/* The layout of those rows, in `a`. */
parka_status stored_keys_layout(const tbl_keys *keys, arena *a, const col_field **out, parka_error *err);

typedef struct {
    const col_field *layout;
    const col_array *bounds; /* The least and the greatest wanted key, or NULL. */
    /* Sets a byte for each of `keys` to whether it may be wanted. */
    void (*mark)(void *context, const col_array *keys, uint8_t *marks);
    parka_status (*take)(void *context, const col_array *rows, parka_error *err);
    void *context;
} stored_keys_sink;

/* Reads the slice, whose rows bear `number`, a batch at a time. Appends to `row_group_ends`. */
parka_status stored_keys_read(const read_context *context, const view_slice *slice, uint32_t number,
                              const stored_keys_sink *sink, row_group_bounds *row_group_ends, parka_error *err);

/* Takes a key that was found in the slice of that number. A slice's keys come as probe_slice_keys lists them. */
typedef parka_status stored_key_fn(void *context, size_t slice, const located_key *found, parka_error *err);

typedef struct {
    const spool *stored;
    size_t num_slices;
    const incoming_keys *incoming;
    bool keeps_log_keys; /* As in a probe_slice_request. */
    stored_key_fn *take;
    void *context;
} stored_keys_search;

parka_status stored_keys_locate(const read_context *context, const stored_keys_search *search, parka_error *err);
