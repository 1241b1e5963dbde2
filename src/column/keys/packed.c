#include "column/keys/packed.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define UUID_CHARACTERS 36

/* The compiler's own vectors, which it maps to SSE2 or NEON. */
typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_pair __attribute__((vector_size(16)));

static inline uint64_t load_bytes(const uint8_t *at, size_t size) {
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

static inline byte_vector hex_values(word_pair characters, byte_vector *valid) {
    byte_vector text = (byte_vector)characters;
    byte_vector is_digit = (byte_vector)(text - '0' <= 9), is_letter = (byte_vector)(text - 'a' <= 5);
    *valid &= is_digit | is_letter;
    return (text & 15) + (is_letter & 9);
}

/* Gives false for any other text than a UUID in lower case. The digits do not keep their order, since they are only
 * ever compared for equality. */
static inline bool pack_uuid(span text, word_pair *out) {
    if (text.size != UUID_CHARACTERS) return false;
    const uint8_t *at = text.at;
    word_pair front = {load_bytes(at, 8), load_bytes(at + 9, 4) | load_bytes(at + 14, 4) << 32};
    word_pair back = {load_bytes(at + 19, 4) | load_bytes(at + 24, 4) << 32, load_bytes(at + 28, 8)};
    byte_vector valid = ~(byte_vector){0};
    *out = (word_pair)hex_values(front, &valid) | (word_pair)hex_values(back, &valid) << 4;

    bool has_dashes = !((at[8] ^ '-') | (at[13] ^ '-') | (at[18] ^ '-') | (at[23] ^ '-'));
    return has_dashes && (((word_pair)valid)[0] & ((word_pair)valid)[1]) == UINT64_MAX;
}

static inline uint64_t mix(uint64_t word) {
    unsigned __int128 product = (unsigned __int128)(word ^ 0xBF58476D1CE4E5B9U) * 0x9E3779B97F4A7C15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint32_t hash_words(uint64_t first, uint64_t second) {
    return (uint32_t)(mix(mix(first) ^ second) >> 32);
}

void packed_hash_keys(const col_array *keys, uint32_t *hashes) {
    if (!keys->offsets.size) {
        const uint64_t *values = COL_VALUES(keys, uint64_t);
        for (size_t i = 0; i < keys->length; i++) hashes[i] = hash_words(values[i], 0);
        return;
    }
    for (size_t i = 0; i < keys->length; i++) {
        span text = col_bytes_at(keys, i);
        word_pair uuid;
        hashes[i] = pack_uuid(text, &uuid) ? hash_words(uuid[0], uuid[1]) : (uint32_t)XXH3_64bits(text.at, text.size);
    }
}

static parka_status pack_integers(const col_array *values, packed_run *out, parka_error *err) {
    const int64_t *integers = COL_VALUES(values, int64_t);
    size_t count = values->length, width = 0;
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, integers[i]);
        greatest = MAX(greatest, integers[i]);
    }
    for (uint64_t spread = (uint64_t)greatest - (uint64_t)least; spread; spread >>= 8) width++;

    uint8_t *bytes = mem_alloc(col_mem(values), count * width);
    if (!bytes) return err_memory(err);
    for (size_t i = 0; width && i < count; i++) { /* The last one writes into the block's slack. */
        uint64_t distance = (uint64_t)integers[i] - (uint64_t)least;
        memcpy(bytes + i * width, &distance, sizeof distance);
    }
    *out = (packed_run){PACKED_INTEGERS, bytes, width, (uint64_t)least, {0}};
    return PARKA_OK;
}

/* Leaves `out` zeroed unless every value is a UUID. */
static parka_status pack_uuids(const col_array *values, packed_run *out, uint32_t *hashes, parka_error *err) {
    size_t count = values->length;
    if (values->field->kind != COL_STRING || values->values.size != count * UUID_CHARACTERS || !hashes) return PARKA_OK;
    word_pair *uuids = mem_alloc(col_mem(values), count * sizeof *uuids);
    if (!uuids) return err_memory(err);

    const col_array texts = *values; /* A copy, which the stores below cannot alias. */
    for (size_t i = 0; i < count; i++) {
        word_pair uuid;
        if (!pack_uuid(col_bytes_at(&texts, i), &uuid)) {
            mem_free(uuids);
            return PARKA_OK;
        }
        uuids[i] = uuid;
        hashes[i] = hash_words(uuid[0], uuid[1]);
    }
    *out = (packed_run){.form = PACKED_UUIDS, .bytes = (uint8_t *)uuids, .width = sizeof *uuids};
    return PARKA_OK;
}

parka_status packed_make(const col_array *values, packed_run *out, uint32_t *hashes, parka_error *err) {
    *out = (packed_run){0};
    TRY(values->offsets.size ? pack_uuids(values, out, hashes, err) : pack_integers(values, out, err));
    if (hashes && out->form != PACKED_UUIDS) packed_hash_keys(values, hashes);
    if (out->bytes) return PARKA_OK;

    /* A copy has no spare capacity. */
    out->form = PACKED_AS_GIVEN;
    TRY(col_init(col_mem(values), values->field, &out->given, err));
    return col_append_range(&out->given, values, 0, values->length, err);
}

void packed_clear(packed_run *run) {
    mem_free(run->bytes);
    col_clear(&run->given);
    *run = (packed_run){0};
}

size_t packed_size_bytes(const packed_run *run) {
    if (run->bytes) return mem_usable(run->bytes);
    return run->given.field ? col_capacity_bytes(&run->given) : 0;
}

static int64_t integer_at(const packed_run *run, size_t row) {
    uint64_t word = load_bytes(run->bytes + row * run->width, 8);
    return (int64_t)(run->least + (run->width == 8 ? word : word & ((UINT64_C(1) << 8 * run->width) - 1)));
}

bool packed_equals(const packed_run *run, size_t row, const col_array *keys, size_t key) {
    word_pair uuid;
    switch (run->form) {
    case PACKED_INTEGERS: return integer_at(run, row) == COL_VALUES(keys, int64_t)[key];
    case PACKED_UUIDS:
        if (!pack_uuid(col_bytes_at(keys, key), &uuid)) return false;
        uuid ^= ((const word_pair *)(const void *)run->bytes)[row];
        return !(uuid[0] | uuid[1]);
    case PACKED_AS_GIVEN: return span_equal(col_bytes_at(&run->given, row), col_bytes_at(keys, key));
    }
    return false;
}

parka_status packed_append(const packed_run *run, size_t row, col_array *out, parka_error *err) {
    assert(run->form != PACKED_UUIDS);
    return run->form == PACKED_INTEGERS ? col_append_integer(out, integer_at(run, row), err)
                                        : col_append_value(out, col_bytes_at(&run->given, row), err);
}
