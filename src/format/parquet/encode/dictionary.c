#include "format/parquet/encode/dictionary.h"

#include <xxhash.h>

/* A value of 4, 8 or 16 bytes is its own key, and so is a shorter string, with its size in the last byte. A longer one
 * is stood for by its hash, and has to be compared as well. */
typedef struct {
    uint64_t low, high;
} key;

#define LONG_MARK UINT64_MAX
#define ANY_SIZE 0

static inline key key_of(span value, size_t width) {
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    key k = {0};
    if (width != ANY_SIZE) {
        memcpy(&k, value.at, width);
        return k;
    }
    if (value.size >= sizeof k) return (key){XXH3_64bits(value.at, value.size), LONG_MARK};
    key mask;
    memcpy(&k, value.at, sizeof k);
    memcpy(&mask, masks + sizeof k - value.size, sizeof mask);
    return (key){k.low & mask.low, (k.high & mask.high) | (uint64_t)value.size << 56};
}

static size_t key_width(const pq_dense *values) {
    return values->width == 4 || values->width == 8 || values->width == 16 ? values->width : ANY_SIZE;
}

static inline uint64_t hash_of(key k) {
    unsigned __int128 product = (unsigned __int128)(k.low ^ 0x2D358DCCAA6C78A5U) * (k.high ^ 0x9E3779B97F4A7C15U);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xBF58476D1CE4E5B9U;
}

parka_status pq_coder_init(mem_pool *mem, const col_field *field, pq_coder *out, parka_error *err) {
    *out = (pq_coder){.keys.mem = mem, .slots.mem = mem};
    return col_init(mem, field, &out->entries, err);
}

void pq_coder_clear(pq_coder *coder) {
    col_clear(&coder->entries);
    buf_clear(&coder->keys);
    buf_clear(&coder->slots);
}

/* Every collision is a missed branch, so the table is kept sparse, the more so while it fits the cache. */
static size_t slots_wanted(size_t entries) { return MAX(MIN(entries * 16, 32768), entries * 4); }

static parka_status rebuild(pq_coder *coder, parka_error *err) {
    pq_dense entries = pq_dense_view(&coder->entries, 0, coder->entries.length);
    for (size_t i = BUF_COUNT(&coder->keys, key); i < entries.count; i++) {
        key k = key_of(pq_dense_at(&entries, i), key_width(&entries));
        BUF_PUSH(&coder->keys, k);
    }
    unsigned bits = 10;
    while ((size_t)1 << bits < slots_wanted(entries.count)) bits++;
    size_t mask = ((size_t)1 << bits) - 1;
    coder->shift = 64 - bits;
    coder->slots.size = 0;
    buf_fill(&coder->slots, 0, (mask + 1) * sizeof(uint32_t));
    if (coder->slots.failed || coder->keys.failed) return err_memory(err);
    uint32_t *slots = BUF_ITEMS(&coder->slots, uint32_t);
    for (size_t i = 0; i < entries.count; i++) {
        size_t slot = hash_of(BUF_ITEMS(&coder->keys, key)[i]) >> coder->shift;
        while (slots[slot]) slot = (slot + 1) & mask;
        slots[slot] = (uint32_t)i + 1;
    }
    return PARKA_OK;
}

/* Codes values from `i` on, and stops at one that is new, whose free slot it gives. */
static inline __attribute__((always_inline)) size_t look_up(const pq_coder *coder, pq_dense values, size_t width,
                                                            size_t i, uint32_t *restrict codes, size_t *free_slot) {
    const uint32_t *slots = BUF_ITEMS(&coder->slots, uint32_t);
    const key *keys = BUF_ITEMS(&coder->keys, key);
    size_t mask = BUF_COUNT(&coder->slots, uint32_t) - 1;
    unsigned shift = coder->shift;
    for (; i < values.count; i++) {
        span value = width == ANY_SIZE ? pq_dense_at(&values, i) : (span){values.data + i * width, width};
        key k = key_of(value, width);
        for (size_t slot = hash_of(k) >> shift;; slot = (slot + 1) & mask) {
            if (!slots[slot]) {
                *free_slot = slot;
                return i;
            }
            uint32_t code = slots[slot] - 1;
            if (keys[code].low != k.low || (width != 4 && width != 8 && keys[code].high != k.high)) continue;
            if (width == ANY_SIZE && k.high == LONG_MARK && !span_equal(value, col_value_at(&coder->entries, code))) {
                continue;
            }
            codes[i] = code;
            break;
        }
    }
    return i;
}

static size_t look_up_any(const pq_coder *coder, const pq_dense *values, size_t i, uint32_t *codes, size_t *free_slot) {
    switch (key_width(values)) {
    case 4: return look_up(coder, *values, 4, i, codes, free_slot);
    case 8: return look_up(coder, *values, 8, i, codes, free_slot);
    case 16: return look_up(coder, *values, 16, i, codes, free_slot);
    default: return look_up(coder, *values, ANY_SIZE, i, codes, free_slot);
    }
}

parka_status pq_coder_encode(pq_coder *coder, const pq_dense *values, uint32_t *codes, parka_error *err) {
    if (!coder->slots.size) TRY(rebuild(coder, err));
    size_t slot = 0;
    for (size_t i = 0; (i = look_up_any(coder, values, i, codes, &slot)) < values->count; i++) {
        span value = pq_dense_at(values, i);
        key k = key_of(value, key_width(values));
        BUF_PUSH(&coder->keys, k);
        TRY(buf_status(&coder->keys, err));
        codes[i] = (uint32_t)coder->entries.length;
        TRY(col_append_value(&coder->entries, value, err));
        BUF_ITEMS(&coder->slots, uint32_t)[slot] = codes[i] + 1;
        if (slots_wanted(coder->entries.length) > BUF_COUNT(&coder->slots, uint32_t)) TRY(rebuild(coder, err));
    }
    return PARKA_OK;
}
