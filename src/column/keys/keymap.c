#include "column/keys/keymap.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PREFILTER_EXTRA_BITS 4
#define CHUNK 512 /* Hashes are made this many at a time, so that their slots can be fetched ahead. */
#define FETCH_AHEAD ((size_t)32)

const col_field keymap_integers = {.name = "key", .kind = COL_INT64};
const col_field keymap_strings = {.name = "key", .kind = COL_STRING};

static inline uint32_t hash_integer(uint64_t key) {
    unsigned __int128 product = (unsigned __int128)(key ^ 0xBF58476D1CE4E5B9U) * 0x9E3779B97F4A7C15U;
    return (uint32_t)(((uint64_t)(product >> 64) ^ (uint64_t)product) >> 32);
}

static void hash_rows(const col_array *keys, size_t first, size_t count, uint32_t *restrict hashes) {
    if (!keys->offsets.size) {
        const uint64_t *values = COL_VALUES(keys, uint64_t) + first;
        for (size_t i = 0; i < count; i++) hashes[i] = hash_integer(values[i]);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        span key = col_bytes_at(keys, first + i);
        hashes[i] = (uint32_t)XXH3_64bits(key.at, key.size);
    }
}

static inline size_t home_slot(const keymap *map, uint32_t hash) { return hash >> (32 - map->slot_bits); }

/* The slot that holds the key, or the empty one where it belongs. */
static inline uint64_t *probe(const keymap *map, const col_array *keys, size_t row, uint32_t hash) {
    size_t mask = ((size_t)1 << map->slot_bits) - 1;
    for (size_t at = home_slot(map, hash);; at = (at + 1) & mask) {
        uint64_t *slot = &map->slots[at];
        if (!*slot) return slot;
        if (*slot >> 32 != hash) continue;
        size_t number = (uint32_t)*slot - 1;
        if (keys->offsets.size ? span_equal(col_bytes_at(&map->keys, number), col_bytes_at(keys, row))
                               : COL_VALUES(&map->keys, int64_t)[number] == COL_VALUES(keys, int64_t)[row]) {
            return slot;
        }
    }
}

static inline void occupy(keymap *map, uint64_t *slot, uint64_t entry) {
    size_t bit = (entry >> 32 << PREFILTER_EXTRA_BITS) >> (32 - map->slot_bits);
    map->prefilter[bit / 64] |= UINT64_C(1) << bit % 64;
    *slot = entry;
}

/* Keeps the slots at most half full. */
parka_status keymap_reserve(keymap *map, size_t count, parka_error *err) {
    keymap old = *map;
    if (old.slots && count <= (size_t)1 << (old.slot_bits - 1)) return PARKA_OK;
    if (count > INT32_MAX) return err_set(err, PARKA_UNSUPPORTED, "more than 2^31 keys at once");
    unsigned bits = old.slot_bits ? old.slot_bits + 1 : 10;
    while (count > (size_t)1 << (bits - 1)) bits++;
    size_t size = (size_t)1 << bits;
    uint64_t *slots = mem_zalloc(map->mem, size, sizeof *slots + (1 << PREFILTER_EXTRA_BITS) / 8);
    if (!slots) return err_memory(err);
    map->slots = slots;
    map->prefilter = slots + size;
    map->slot_bits = bits;
    for (size_t i = 0; old.slots && i < (size_t)1 << old.slot_bits; i++) {
        if (!old.slots[i]) continue;
        size_t at = home_slot(map, (uint32_t)(old.slots[i] >> 32));
        while (slots[at]) at = (at + 1) & (size - 1);
        occupy(map, &slots[at], old.slots[i]);
    }
    mem_free(old.slots);
    return PARKA_OK;
}

static inline bool store_key(col_array *stored, const col_array *keys, size_t row) {
    if (keys->offsets.size) {
        buf_put_span(&stored->values, col_bytes_at(keys, row));
        buf_put_le32(&stored->offsets, (uint32_t)stored->values.size);
    } else {
        buf_put_le64(&stored->values, COL_VALUES(keys, uint64_t)[row]);
    }
    stored->length++;
    return !stored->values.failed && !stored->offsets.failed;
}

__attribute__((always_inline)) static inline void fetch_for_adding(const keymap *map, uint32_t hash) {
    size_t bit = ((uint64_t)hash << PREFILTER_EXTRA_BITS) >> (32 - map->slot_bits);
    __builtin_prefetch(&map->slots[home_slot(map, hash)], 1);
    __builtin_prefetch(&map->prefilter[bit / 64], 1);
}

parka_status keymap_add(keymap *map, const col_array *keys, uint32_t *numbers, parka_error *err) {
    if (!map->keys.field)
        TRY(col_init(map->mem, keys->offsets.size ? &keymap_strings : &keymap_integers, &map->keys, err));
    uint32_t hashes[CHUNK];
    for (size_t first = 0; first < keys->length; first += CHUNK) {
        size_t count = MIN(CHUNK, keys->length - first);
        TRY(keymap_reserve(map, map->keys.length + count, err));
        if (keys->offsets.size) {
            size_t bytes = (size_t)(col_offsets(keys)[first + count] - col_offsets(keys)[first]);
            TRY(col_check_size(&map->keys, map->keys.values.size + bytes, err));
        }
        hash_rows(keys, first, count, hashes);
        for (size_t i = 0; i < MIN(count, FETCH_AHEAD); i++) fetch_for_adding(map, hashes[i]);
        for (size_t i = 0; i < count; i++) {
            if (i + FETCH_AHEAD < count) fetch_for_adding(map, hashes[i + FETCH_AHEAD]);
            uint64_t *slot = probe(map, keys, first + i, hashes[i]);
            if (!*slot) {
                if (!store_key(&map->keys, keys, first + i)) return err_memory(err);
                occupy(map, slot, (uint64_t)hashes[i] << 32 | map->keys.length);
            }
            if (numbers) numbers[first + i] = (uint32_t)*slot - 1;
        }
    }
    return PARKA_OK;
}

size_t keymap_find(const keymap *map, const col_array *keys, uint32_t *rows, uint32_t *numbers) {
    uint32_t hashes[CHUNK];
    uint16_t passed[CHUNK] = {0};
    const uint64_t *prefilter = map->prefilter;
    unsigned shift = 32 - map->slot_bits;
    size_t found = 0;
    for (size_t first = 0; map->slots && first < keys->length; first += CHUNK) {
        size_t count = MIN(CHUNK, keys->length - first), num_passed = 0;
        hash_rows(keys, first, count, hashes);
        for (size_t i = 0; i < count; i++) {
            size_t bit = ((uint64_t)hashes[i] << PREFILTER_EXTRA_BITS) >> shift;
            passed[num_passed] = (uint16_t)i;
            num_passed += prefilter[bit / 64] >> bit % 64 & 1;
        }
        for (size_t i = 0; i < num_passed; i++) __builtin_prefetch(&map->slots[home_slot(map, hashes[passed[i]])]);
        for (size_t i = 0; i < num_passed; i++) {
            uint64_t entry = *probe(map, keys, first + passed[i], hashes[passed[i]]);
            rows[found] = (uint32_t)(first + passed[i]);
            numbers[found] = (uint32_t)entry - 1;
            found += entry != 0;
        }
    }
    return found;
}

void keymap_find_rows(const keymap *map, const col_array *keys, const uint32_t *rows, size_t count, uint32_t *numbers) {
    for (size_t i = 0; i < count; i++) hash_rows(keys, rows[i], 1, &numbers[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + 8 < count) __builtin_prefetch(&map->slots[home_slot(map, numbers[i + 8])]);
        numbers[i] = (uint32_t)*probe(map, keys, rows[i], numbers[i]) - 1;
    }
}

parka_status keymap_mark(const keymap *map, const col_array *keys, uint8_t *marks, parka_error *err) {
    uint32_t *rows = mem_alloc(col_mem(keys), keys->length * 2 * sizeof *rows);
    if (!rows) return err_memory(err);
    size_t found = keymap_find(map, keys, rows, rows + keys->length);
    memset(marks, 0, keys->length);
    for (size_t i = 0; i < found; i++) marks[rows[i]] = 1;
    mem_free(rows);
    return PARKA_OK;
}

uint32_t keymap_find_one(const keymap *map, const col_array *keys, size_t row) {
    uint32_t hash;
    if (!map->slots) return KEY_ABSENT;
    hash_rows(keys, row, 1, &hash);
    return (uint32_t)*probe(map, keys, row, hash) - 1;
}

void keymap_clear(keymap *map) {
    col_clear(&map->keys);
    mem_free(map->slots);
    *map = (keymap){.mem = map->mem};
}
