#include "format/parquet/encode/dictionary.h"

#include <xxhash.h>

#define LONG_MARK UINT64_MAX /* The high word of a key that is a hash. No short string's size looks like it. */
#define ANY_SIZE 0           /* In place of a width, for values that are not their own keys as they stand. */
#define LEAST_SLOT_BITS 10

static inline pq_entry_key key_of(span value, size_t width) {
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    pq_entry_key key = {0};
    if (width != ANY_SIZE) {
        memcpy(&key, value.at, width);
        return key;
    }
    if (value.size >= sizeof key) return (pq_entry_key){XXH3_64bits(value.at, value.size), LONG_MARK};
    pq_entry_key mask;
    memcpy(&key, value.at, sizeof key);
    memcpy(&mask, masks + sizeof key - value.size, sizeof mask);
    return (pq_entry_key){key.low & mask.low, (key.high & mask.high) | (uint64_t)value.size << 56};
}

static size_t key_width(const pq_dense *values) {
    return values->width == 4 || values->width == 8 || values->width == 16 ? values->width : ANY_SIZE;
}

static inline uint64_t hash_of(pq_entry_key key) {
    unsigned __int128 product = (unsigned __int128)(key.low ^ 0x2D358DCCAA6C78A5U) * (key.high ^ 0x9E3779B97F4A7C15U);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xBF58476D1CE4E5B9U;
}

parka_status pq_builder_init(mem_pool *mem, const col_field *field, pq_dictionary_builder *out, parka_error *err) {
    *out = (pq_dictionary_builder){.keys.mem = mem, .slots.mem = mem};
    return col_init(mem, field, &out->entries, err);
}

void pq_builder_clear(pq_dictionary_builder *builder) {
    col_clear(&builder->entries);
    VEC_CLEAR(&builder->keys);
    VEC_CLEAR(&builder->slots);
}

/* Every collision is a missed branch, so the table is kept sparse, the more so while it fits the cache. */
static size_t slots_wanted(size_t entries) { return MAX(MIN(entries * 16, 32768), entries * 4); }

/* Gives keys to the entries that lack one, and makes the hash table anew at the size that they need. */
static parka_status rebuild(pq_dictionary_builder *builder, parka_error *err) {
    pq_dense entries = pq_dense_view(&builder->entries, 0, builder->entries.length);
    for (size_t i = builder->keys.count; i < entries.count; i++) {
        pq_entry_key key = key_of(pq_dense_at(&entries, i), key_width(&entries));
        VEC_PUSH(&builder->keys, key);
    }

    unsigned bits = LEAST_SLOT_BITS;
    while ((size_t)1 << bits < slots_wanted(entries.count)) bits++;
    size_t mask = ((size_t)1 << bits) - 1;
    builder->shift = 64 - bits;
    VEC_RESET(&builder->slots);
    uint32_t *slots = VEC_EXTEND(&builder->slots, mask + 1);
    if (!slots || builder->keys.failed) return err_memory(err);
    memset(slots, 0, (mask + 1) * sizeof *slots);

    for (size_t i = 0; i < entries.count; i++) {
        size_t slot = hash_of(builder->keys.at[i]) >> builder->shift;
        while (slots[slot]) slot = (slot + 1) & mask;
        slots[slot] = (uint32_t)i + 1;
    }
    return PARKA_OK;
}

/* Codes values from `i` on, and stops at one that is new, whose free slot it gives. */
static inline __attribute__((always_inline)) size_t look_up(const pq_dictionary_builder *builder, pq_dense values,
                                                            size_t width, size_t i, uint32_t *restrict codes,
                                                            size_t *free_slot) {
    const uint32_t *slots = builder->slots.at;
    const pq_entry_key *keys = builder->keys.at;
    size_t mask = builder->slots.count - 1;
    unsigned shift = builder->shift;
    for (; i < values.count; i++) {
        span value = width == ANY_SIZE ? pq_dense_at(&values, i) : (span){values.data + i * width, width};
        pq_entry_key key = key_of(value, width);
        for (size_t slot = hash_of(key) >> shift;; slot = (slot + 1) & mask) {
            if (!slots[slot]) {
                *free_slot = slot;
                return i;
            }
            uint32_t code = slots[slot] - 1;
            if (keys[code].low != key.low || (width != 4 && width != 8 && keys[code].high != key.high)) continue;
            if (width == ANY_SIZE && key.high == LONG_MARK &&
                !span_equal(value, col_value_at(&builder->entries, code))) {
                continue;
            }
            codes[i] = code;
            break;
        }
    }
    return i;
}

/* Each width gets a loop of its own, in which a comparison is one or two instructions. */
static size_t look_up_any(const pq_dictionary_builder *builder, const pq_dense *values, size_t i, uint32_t *codes,
                          size_t *free_slot) {
    switch (key_width(values)) {
    case 4: return look_up(builder, *values, 4, i, codes, free_slot);
    case 8: return look_up(builder, *values, 8, i, codes, free_slot);
    case 16: return look_up(builder, *values, 16, i, codes, free_slot);
    default: return look_up(builder, *values, ANY_SIZE, i, codes, free_slot);
    }
}

parka_status pq_builder_encode(pq_dictionary_builder *builder, const pq_dense *values, uint32_t *codes,
                               parka_error *err) {
    if (!builder->slots.count) TRY(rebuild(builder, err));
    size_t slot = 0;
    for (size_t i = 0; (i = look_up_any(builder, values, i, codes, &slot)) < values->count; i++) {
        span value = pq_dense_at(values, i);
        pq_entry_key key = key_of(value, key_width(values));
        VEC_PUSH(&builder->keys, key);
        TRY(VEC_STATUS(&builder->keys, err));
        codes[i] = (uint32_t)builder->entries.length;
        TRY(col_append_value(&builder->entries, value, err));
        builder->slots.at[slot] = codes[i] + 1;
        if (slots_wanted(builder->entries.length) > builder->slots.count) TRY(rebuild(builder, err));
    }
    return PARKA_OK;
}
