/* Keys that are searched for among others whose hashes (column/keys/packed.h) are known, with what is worked out from
 * them on demand. It belongs to one thread. Start as {keys}. */
#pragma once

#include "column/keys/keymap.h"

typedef struct {
    const keymap *keys;
    uint32_t *hashes;
    uint64_t *filter; /* A bit for the high `filter_bits` of each hash. */
    unsigned filter_bits;
} wanted_keys;

/* Fills in `hashes`, unless that is done. */
parka_status wanted_keys_hash(wanted_keys *wanted, parka_error *err);
void wanted_keys_clear(wanted_keys *wanted);

/* Lists the rows of `keys` that are wanted, given each row's hash. They rise. `rows` needs room for every row. */
parka_status wanted_keys_select(wanted_keys *wanted, const col_array *keys, const uint32_t *hashes, uint32_t *rows,
                                size_t *out_count, parka_error *err);
