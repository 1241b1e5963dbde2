#include "column/keys/chains.h"

#include <assert.h>

#define WAVE_KEYS 256
#define PREFETCH_ROWS 16

/* The bucket goes by the hash's high bits, and a link keeps its low bits. */
static inline size_t bucket_of(uint32_t hash, size_t num_buckets) { return (uint64_t)hash * num_buckets >> 32; }

parka_status chains_make(mem_pool *mem, uint32_t *hashes, size_t rows, key_chains *out, parka_error *err) {
    assert(rows <= CHAINS_MOST_ROWS);
    size_t num_buckets = rows + 1;
    unsigned row_bits = 64U - (unsigned)__builtin_clzll(rows | 1);
    *out = (key_chains){.links = hashes, .num_buckets = num_buckets, .row_bits = row_bits};
    TRY(MEM_NEW(mem, out->heads, num_buckets, err));

    uint32_t *heads = out->heads;
    for (size_t row = 0; row < rows; row++) {
        if (row + PREFETCH_ROWS < rows) __builtin_prefetch(&heads[bucket_of(hashes[row + PREFETCH_ROWS], num_buckets)]);
        uint32_t hash = hashes[row], *head = &heads[bucket_of(hash, num_buckets)];
        hashes[row] = *head;
        *head = (hash << 1 | (*head != 0)) << row_bits | (uint32_t)(row + 1);
    }
    return PARKA_OK;
}

void chains_clear(key_chains *chains) {
    mem_free(chains->heads);
    mem_free(chains->links);
    *chains = (key_chains){0};
}

size_t chains_size_bytes(const key_chains *chains) { return mem_usable(chains->heads) + mem_usable(chains->links); }

/* Nearly every step misses the processor's cache, so many keys take each step together, and their waits overlap. */
static void find_wave(const key_chains *chains, const uint32_t *hashes, size_t first, size_t count,
                      key_candidates *out) {
    const uint32_t *next[WAVE_KEYS];
    uint32_t numbers[WAVE_KEYS], goes_on = UINT32_C(1) << chains->row_bits;
    unsigned hash_shift = chains->row_bits + 1;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (uint32_t)(first + i);
        next[i] = &chains->heads[bucket_of(hashes[first + i], chains->num_buckets)];
        __builtin_prefetch(next[i]);
    }

    while (count) {
        size_t going_on = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t link = *next[i], number = numbers[i], row = (link & (goes_on - 1)) - 1;
            bool matches = link >> hash_shift << hash_shift == hashes[number] << hash_shift;
            if (matches && link) VEC_PUSH(out, (key_candidate){row, number});

            next[going_on] = &chains->links[link & goes_on ? row : 0];
            __builtin_prefetch(next[going_on]);
            numbers[going_on] = number;
            going_on += (link & goes_on) != 0;
        }
        count = going_on;
    }
}

parka_status chains_find(const key_chains *chains, const uint32_t *hashes, size_t count, key_candidates *out,
                         parka_error *err) {
    for (size_t first = 0; first < count; first += WAVE_KEYS)
        find_wave(chains, hashes, first, MIN(WAVE_KEYS, count - first), out);
    return VEC_STATUS(out, err);
}
