#include "column/keys/keybits.h"

#define BITS_PER_KEY 1024
#define MOST_SIZE_BITS 25
/* Keys that lie far apart jump about in the ring, which then has to fit in a cache. */
#define MOST_CACHED_SIZE_BITS 20
#define LEAST_BITS_PER_KEY 16
#define AMPLE_BITS_PER_KEY 256 /* With this many, so few searches hit by chance that a larger ring gains nothing. */
#define MOST_BITS_PER_SEARCH 64
#define LEAST_SEARCHES_PER_KEY 4 /* A hit still goes to the map. */

/* Each lap of the ring starts a little further on, so that keys whose low bits are alike still spread. */
static inline uint64_t place_of(uint64_t key, unsigned size_bits) {
    return (key + (key >> size_bits)) & ((UINT64_C(1) << size_bits) - 1);
}

static unsigned bits_for(uint64_t count) { return 64 - (unsigned)__builtin_clzll(count | 63); }

static unsigned choose_size_bits(const int64_t *keys, size_t count, uint64_t searches) {
    int64_t least = keys[0], greatest = keys[0];
    for (size_t i = 0; i < count; i++) least = MIN(least, keys[i]), greatest = MAX(greatest, keys[i]);

    uint64_t width = (uint64_t)greatest - (uint64_t)least;
    unsigned most = width / MOST_BITS_PER_SEARCH < searches ? MOST_SIZE_BITS : MOST_CACHED_SIZE_BITS;
    return MIN(bits_for(MIN(count * BITS_PER_KEY, searches * MOST_BITS_PER_SEARCH)), most);
}

parka_status keybits_make(const keymap *map, uint64_t searches, keybits *bits, parka_error *err) {
    const int64_t *keys = COL_VALUES(&map->keys, int64_t);
    size_t count = keymap_count(map);
    uint64_t old_size = bits->words ? UINT64_C(1) << bits->size_bits : 0;
    if (!count || map->keys.offsets.size || searches < LEAST_SEARCHES_PER_KEY * count) return PARKA_OK;
    if (old_size >= count * AMPLE_BITS_PER_KEY) return PARKA_OK;

    unsigned size_bits = choose_size_bits(keys, count, searches);
    uint64_t size = UINT64_C(1) << size_bits;
    if (size <= old_size || size < count * LEAST_BITS_PER_KEY) return PARKA_OK;

    keybits_clear(bits);
    bits->size_bits = size_bits;
    TRY(MEM_NEW(map->mem, bits->words, (size_t)(size / 64), err));
    for (size_t i = 0; i < count; i++) {
        uint64_t place = place_of((uint64_t)keys[i], size_bits);
        bits->words[place / 64] |= UINT64_C(1) << place % 64;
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
