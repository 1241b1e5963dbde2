#include "column/keys/repeats.h"

#include <stdatomic.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define KEYS_IN_PART ((size_t)16 << 10)
#define MOST_PARTS 1024 /* Filling more at once would miss the cache for every key. */
#define SLOTS_PER_KEY 4

parka_status key_hashes_init(mem_pool *mem, size_t count, key_hashes *out, parka_error *err) {
    size_t num_parts = MIN(count / KEYS_IN_PART + 1, MOST_PARTS), mean = count / num_parts + 1;
    *out = (key_hashes){.mem = mem, .num_parts = num_parts, .part_room = mean + mean / 8};
    out->hashes = mem_alloc(mem, num_parts * out->part_room * sizeof *out->hashes);
    return out->hashes ? MEM_NEW(mem, out->counts, num_parts, err) : err_memory(err);
}

void key_hashes_clear(key_hashes *set) {
    mem_free(set->hashes);
    mem_free(set->counts);
    *set = (key_hashes){0};
}

/* Scales 32 bits to a number below `count`. */
static inline size_t scaled(uint32_t bits, size_t count) { return (size_t)((uint64_t)bits * count >> 32); }

static inline uint64_t hash_key(const col_array *keys, size_t row) {
    if (!keys->offsets.size) return XXH3_64bits(COL_VALUES(keys, uint64_t) + row, sizeof(uint64_t));
    span key = col_bytes_at(keys, row);
    return XXH3_64bits(key.at, key.size);
}

void key_hashes_add(key_hashes *set, const col_array *keys) {
    const col_array from = *keys; /* Copies, which the stores below cannot be taken to change. */
    const key_hashes to = *set;
    for (size_t row = 0; row < from.length; row++) {
        uint64_t hash = hash_key(&from, row);
        size_t part = scaled((uint32_t)(hash >> 32), to.num_parts);
        if (to.counts[part] == to.part_room) set->overflowed = true;
        else to.hashes[part * to.part_room + to.counts[part]++] = hash;
    }
}

typedef struct {
    const key_hashes *set;
    atomic_bool found;
} repeat_search;

/* A slot holds a hash's place in its part, plus one. */
static parka_status search_part(void *self, size_t part, parka_error *err) {
    repeat_search *search = self;
    const uint64_t *hashes = search->set->hashes + part * search->set->part_room;
    size_t count = search->set->counts[part], num_slots = count * SLOTS_PER_KEY;
    uint32_t *slots;
    if (search->found) return PARKA_OK;
    TRY(MEM_NEW(search->set->mem, slots, num_slots, err));

    bool found = false;
    for (size_t i = 0; !found && i < count; i++) {
        size_t slot = scaled((uint32_t)hashes[i], num_slots);
        while (slots[slot] && hashes[slots[slot] - 1] != hashes[i]) slot = slot + 1 < num_slots ? slot + 1 : 0;
        found = slots[slot];
        slots[slot] = (uint32_t)i + 1;
    }
    if (found) search->found = true;
    mem_free(slots);
    return PARKA_OK;
}

parka_status key_hashes_may_repeat(const key_hashes *set, thread_pool *pool, bool *out, parka_error *err) {
    repeat_search search = {set, set->overflowed};
    parka_status rc = pool_for(pool, set->num_parts, search_part, &search, err);
    *out = search.found;
    return rc;
}
