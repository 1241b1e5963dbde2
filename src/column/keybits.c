#include "column/keybits.h"

#define MOST_BITS_PER_SEARCH 64
#define MOST_BITS (UINT64_C(1) << 26)
#define LEAST_SEARCHES_PER_KEY 4 /* A hit still goes to the map. */

parka_status keybits_make(const keymap *map, uint64_t searches, keybits *out, parka_error *err) {
    const int64_t *keys = COL_VALUES(&map->keys, int64_t);
    size_t count = keymap_count(map);
    *out = (keybits){0};
    if (!count || map->keys.offsets.size || searches < LEAST_SEARCHES_PER_KEY * count) return PARKA_OK;
    int64_t least = keys[0], greatest = keys[0];
    for (size_t i = 0; i < count; i++) least = MIN(least, keys[i]), greatest = MAX(greatest, keys[i]);
    uint64_t last = (uint64_t)greatest - (uint64_t)least;
    if (last >= MIN(searches * MOST_BITS_PER_SEARCH, MOST_BITS)) return PARKA_OK;
    *out = (keybits){(uint64_t)least, last + 1, NULL};
    TRY(MEM_NEW(map->mem, out->words, out->count / 64 + 1, err));
    for (size_t i = 0; i < count; i++) {
        uint64_t bit = (uint64_t)keys[i] - out->least;
        out->words[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return PARKA_OK;
}

size_t keybits_find(const keybits *bits, const keymap *map, const col_array *keys, uint32_t *rows, uint32_t *numbers) {
    if (!bits->words) return keymap_find(map, keys, rows, numbers);
    const uint64_t *values = COL_VALUES(keys, uint64_t), *words = bits->words, least = bits->least, count = bits->count;
    size_t found = 0;
    for (size_t row = 0, length = keys->length; row < length; row++) {
        uint64_t bit = MIN(values[row] - least, count); /* The bit after the last is clear. */
        rows[found] = (uint32_t)row;
        found += words[bit / 64] >> bit % 64 & 1;
    }
    keymap_find_rows(map, keys, rows, found, numbers);
    return found;
}
