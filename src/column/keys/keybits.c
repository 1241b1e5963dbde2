#include "column/keys/keybits.h"

#define BITS_PER_KEY 1024
#define MOST_SIZE_BITS 25
/* Keys that lie far apart jump about in the ring, which then has to fit in a cache. */
#define MOST_CACHED_SIZE_BITS 20
#define LEAST_BITS_PER_KEY 16
#define MOST_BITS_PER_SEARCH 64
#define LEAST_SEARCHES_PER_KEY 4 /* A hit still goes to the map. */

/* Each lap starts a little further on, so that keys whose low bits are alike still spread. */
static inline uint64_t place_of(uint64_t key, unsigned size_bits) {
    return (key + (key >> size_bits)) & ((UINT64_C(1) << size_bits) - 1);
}

static unsigned bits_for(uint64_t count) { return 64 - (unsigned)__builtin_clzll(count | 63); }

parka_status keybits_make(const keymap *map, uint64_t searches, keybits *out, parka_error *err) {
    const int64_t *keys = COL_VALUES(&map->keys, int64_t);
    size_t count = keymap_count(map);
    *out = (keybits){0};
    if (!count || map->keys.offsets.size || searches < LEAST_SEARCHES_PER_KEY * count) return PARKA_OK;
    int64_t least = keys[0], greatest = keys[0];
    for (size_t i = 0; i < count; i++) least = MIN(least, keys[i]), greatest = MAX(greatest, keys[i]);
    uint64_t width = (uint64_t)greatest - (uint64_t)least;
    unsigned most = width / MOST_BITS_PER_SEARCH < searches ? MOST_SIZE_BITS : MOST_CACHED_SIZE_BITS;
    out->size_bits = MIN(bits_for(MIN(count * BITS_PER_KEY, searches * MOST_BITS_PER_SEARCH)), most);
    if (count * LEAST_BITS_PER_KEY > UINT64_C(1) << out->size_bits) return PARKA_OK;
    TRY(MEM_NEW(map->mem, out->words, (size_t)1 << (out->size_bits - 6), err));
    for (size_t i = 0; i < count; i++) {
        uint64_t place = place_of((uint64_t)keys[i], out->size_bits);
        out->words[place / 64] |= UINT64_C(1) << place % 64;
    }
    return PARKA_OK;
}

size_t keybits_find(const keybits *bits, const keymap *map, const col_array *keys, uint32_t *rows, uint32_t *numbers) {
    if (!bits->words) return keymap_find(map, keys, rows, numbers);
    const uint64_t *values = COL_VALUES(keys, uint64_t), *words = bits->words;
    const unsigned size_bits = bits->size_bits;
    size_t passed = 0, found = 0;
    for (size_t row = 0, length = keys->length; row < length; row++) {
        uint64_t place = place_of(values[row], size_bits);
        rows[passed] = (uint32_t)row;
        passed += words[place / 64] >> place % 64 & 1;
    }
    keymap_find_rows(map, keys, rows, passed, numbers);
    for (size_t i = 0; i < passed; i++) {
        rows[found] = rows[i];
        numbers[found] = numbers[i];
        found += numbers[i] != KEY_ABSENT;
    }
    return found;
}
