#include "column/keys/wanted.h"

#include "column/keys/packed.h"

#define FILTER_BITS_PER_KEY 64
#define MOST_FILTER_BITS 28

parka_status wanted_keys_hash(wanted_keys *wanted, parka_error *err) {
    if (wanted->hashes) return PARKA_OK;
    wanted->hashes = mem_alloc(wanted->keys->mem, keymap_count(wanted->keys) * sizeof *wanted->hashes);
    if (!wanted->hashes) return err_memory(err);
    packed_hash_keys(&wanted->keys->keys, wanted->hashes);
    return PARKA_OK;
}

void wanted_keys_clear(wanted_keys *wanted) {
    mem_free(wanted->hashes);
    mem_free(wanted->filter);
    *wanted = (wanted_keys){.keys = wanted->keys};
}

static parka_status make_filter(wanted_keys *wanted, parka_error *err) {
    size_t count = keymap_count(wanted->keys);
    unsigned bits = 6;
    while (bits < MOST_FILTER_BITS && (size_t)1 << bits < count * FILTER_BITS_PER_KEY) bits++;
    TRY(wanted_keys_hash(wanted, err));
    TRY(MEM_NEW(wanted->keys->mem, wanted->filter, ((size_t)1 << bits) / 64, err));

    wanted->filter_bits = bits;
    for (size_t i = 0; i < count; i++) {
        uint32_t bit = wanted->hashes[i] >> (32 - bits);
        wanted->filter[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return PARKA_OK;
}

parka_status wanted_keys_select(wanted_keys *wanted, const col_array *keys, const uint32_t *hashes, uint32_t *rows,
                                size_t *out_count, parka_error *err) {
    if (!wanted->filter) TRY(make_filter(wanted, err));
    const uint64_t *filter = wanted->filter;
    unsigned shift = 32 - wanted->filter_bits;
    size_t passed = 0, count = 0;
    for (size_t row = 0, length = keys->length; row < length; row++) {
        uint32_t bit = hashes[row] >> shift;
        rows[passed] = (uint32_t)row;
        passed += filter[bit / 64] >> bit % 64 & 1;
    }

    for (size_t i = 0; i < passed; i++) {
        if (keymap_find_one(wanted->keys, keys, rows[i]) != KEY_ABSENT) rows[count++] = rows[i];
    }
    *out_count = count;
    return PARKA_OK;
}
