#include "format/parquet/encode/values.h"

#include <assert.h>

#include "column/bits.h"
#include "column/decimal.h"
#include "format/parquet/encode/integers.h"

/* Most strings are short, and a copy of a fixed size is no call. Both sides need MEM_SLACK. */
static inline uint8_t *copy_short(uint8_t *into, const uint8_t *from, size_t size) {
    memcpy(into, from, 32);
    if (size > 32) memcpy(into, from, size);
    return into + size;
}

/* Big-endian, in `width` bytes each. */
static void put_decimals(buf *out, const pq_dense *values, size_t width) {
    const uint64_t *words = (const uint64_t *)(const void *)values->data;
    size_t count = values->count;
    if (width > 8) {
        for (size_t i = 0; i < count; i++) decimal_put_bytes(out, ((const col_decimal *)(const void *)words)[i], width);
        return;
    }
    uint8_t *into = buf_extend(out, count * width);
    for (size_t i = 0; into && i < count; i++) {
        uint64_t bytes = __builtin_bswap64(words[2 * i] << (64 - 8 * width));
        memcpy(into + i * width, &bytes, sizeof bytes);
    }
}

static void put_plain_strings(buf *out, const pq_dense *values) {
    uint8_t *into = buf_extend(out, pq_dense_bytes(values).size + values->count * sizeof(uint32_t));
    for (size_t i = 0; into && i < values->count; i++) {
        span value = pq_dense_at(values, i);
        uint32_t size = (uint32_t)value.size;
        memcpy(into, &size, sizeof size);
        into = copy_short(into + sizeof size, value.at, size);
    }
}

static size_t put_plain(buf *out, const pq_leaf *leaf, const pq_dense *values) {
    size_t start = out->size;
    if (values->offsets) {
        put_plain_strings(out, values);
    } else if (leaf->field->kind == COL_DECIMAL) {
        put_decimals(out, values, leaf->width);
    } else if (leaf->type == PQ_BOOLEAN) {
        uint8_t *into = buf_extend(out, (values->count + 7) / 8);
        if (into) col_bits_pack(values->data, values->count, into);
    } else {
        buf_put_span(out, pq_dense_bytes(values));
    }
    return out->size - start;
}

/* DELTA_LENGTH_BYTE_ARRAY: all the lengths, and then all the bytes. */
static size_t put_lengths_first(buf *out, const pq_dense *values, uint32_t *restrict lengths) {
    const int32_t *offsets = values->offsets;
    size_t count = values->count;
    for (size_t i = 0; i < count; i++) lengths[i] = (uint32_t)(offsets[i + 1] - offsets[i]);
    pq_put_deltas(out, lengths, count, sizeof *lengths);
    buf_put_span(out, pq_dense_bytes(values));
    return pq_dense_bytes(values).size;
}

/* DELTA_BYTE_ARRAY: how much each value shares with the one before, the lengths of the rest, and then their bytes.
 * `prefixes` has room for two numbers a value. */
static size_t put_suffixes(buf *out, const pq_dense *values, uint32_t *restrict prefixes) {
    const uint8_t *data = values->data;
    const int32_t *offsets = values->offsets;
    size_t count = values->count;
    uint32_t *lengths = prefixes + count;
    span last = {data, 0};
    for (size_t i = 0; i < count; i++) {
        span value = {data + offsets[i], (size_t)(offsets[i + 1] - offsets[i])};
        prefixes[i] = (uint32_t)pq_shared_prefix(last, value);
        lengths[i] = (uint32_t)value.size - prefixes[i];
        last = value;
    }

    pq_put_deltas(out, prefixes, count, sizeof *prefixes);
    pq_put_deltas(out, lengths, count, sizeof *lengths);
    if (!buf_reserve(out, pq_dense_bytes(values).size)) return 0;
    size_t start = out->size;
    uint8_t *into = out->data + start;
    for (size_t i = 0; i < count; i++) into = copy_short(into, data + offsets[i] + prefixes[i], lengths[i]);
    out->size = (size_t)(into - out->data);
    return out->size - start;
}

size_t pq_put_values(buf *out, const pq_leaf *leaf, pq_encoding encoding, const pq_dense *values, vec_u32 *scratch) {
    assert(values->count || encoding == PQ_PLAIN);
    if (encoding == PQ_PLAIN) return put_plain(out, leaf, values);
    if (encoding == PQ_DELTA_BINARY_PACKED) pq_put_deltas(out, values->data, values->count, values->width);
    else if (!VEC_RESERVE(scratch, 2 * values->count)) out->failed = true;
    else return (encoding == PQ_DELTA_BYTE_ARRAY ? put_suffixes : put_lengths_first)(out, values, scratch->at);
    return 0;
}
