/* Rules out that any key occurs twice, by the keys' 64-bit hashes alone. That takes a tenth of the time and memory of a
 * keymap, and is the usual answer in a load. */
#pragma once

#include "column/array.h"
#include "util/pool.h"

#define KEY_HASH_BYTES 10 /* The memory that each key takes, with room for uneven parts. */

/* The hashes are kept in parts by their high bits, so that each part can be searched within the processor's cache. */
typedef struct {
    mem_pool *mem;
    uint64_t *hashes;
    size_t *counts; /* Of each part. */
    size_t num_parts, part_room;
    bool overflowed; /* A part is so much fuller than chance would make it that its keys must be repeating. */
} key_hashes;

/* Makes room for `count` keys. Clear `out` even after a failure. */
parka_status key_hashes_init(mem_pool *mem, size_t count, key_hashes *out, parka_error *err);
/* `keys` are 64-bit integers or strings, as in a keymap. */
void key_hashes_add(key_hashes *set, const col_array *keys);
/* Sets `*out` false only if all the keys differ. */
parka_status key_hashes_may_repeat(const key_hashes *set, thread_pool *pool, bool *out, parka_error *err);
void key_hashes_clear(key_hashes *set);
