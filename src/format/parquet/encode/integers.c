#include "format/parquet/encode/integers.h"

#include <assert.h>

#include "format/parquet/encode/kernels.h"

void pq_put_run(buf *out, uint32_t value, size_t count, unsigned width) {
    buf_put_varint(out, count << 1);
    if (!buf_reserve(out, sizeof value)) return;
    memcpy(out->data + out->size, &value, sizeof value);
    out->size += (width + 7) / 8;
}

/* A bit-packed run is whole groups of eight values, so the last is padded with zeros. */
static void put_packed(const pq_encode_kernels *kernels, buf *out, const uint32_t *values, size_t count,
                       unsigned width) {
    size_t groups = (count + 7) / 8;
    buf_put_varint(out, groups << 1 | 1);
    uint8_t *into = buf_extend(out, groups * width);
    if (!into) return;
    kernels->pack(values, count / 8, width, into);
    if (count % 8 == 0) return;

    uint32_t tail[8] = {0};
    memcpy(tail, values + count / 8 * 8, count % 8 * sizeof *tail);
    kernels->pack(tail, 1, width, into + count / 8 * width);
}

void pq_put_runs(buf *out, const uint32_t *values, size_t count, unsigned width) {
    const pq_encode_kernels *kernels = pq_encode_kernels_pick();
    /* Each run costs a reader a missed branch, so one must save several bytes. */
    size_t least = width <= 2 ? 32 : width <= 8 ? 16 : 8;
    while (count) {
        size_t taken = kernels->find_run(values, count, least);
        if (taken) {
            put_packed(kernels, out, values, taken, width);
        } else {
            taken = kernels->run_length(values, count);
            pq_put_run(out, values[0], taken, width);
        }
        values += taken;
        count -= taken;
    }
}

/* Packs one miniblock of 64-bit deltas. */
static void pack_wide(const pq_encode_kernels *kernels, const uint64_t *values, unsigned width, uint8_t *out) {
    if (width <= 32) {
        uint32_t narrow[PQ_MINIBLOCK];
        for (size_t i = 0; i < PQ_MINIBLOCK; i++) narrow[i] = (uint32_t)values[i];
        kernels->pack(narrow, PQ_MINIBLOCK / 8, width, out);
        return;
    }
    pq_bit_sink sink = {.at = out};
    for (size_t i = 0; i < PQ_MINIBLOCK; i++) {
        pq_bits_put(&sink, (uint32_t)values[i], 32);
        pq_bits_put(&sink, values[i] >> 32, width - 32);
    }
}

/* A block is its least delta, the width of each miniblock, and then the miniblocks. */
static void put_block(const pq_encode_kernels *kernels, buf *out, const void *values, size_t steps, bool wide) {
    union {
        uint32_t narrow[PQ_DELTA_BLOCK];
        uint64_t wide[PQ_DELTA_BLOCK];
    } block;
    uint8_t widths[PQ_MINIBLOCKS];
    buf_put_zigzag(out, wide ? kernels->steps64(values, steps, block.wide, widths)
                             : kernels->steps32(values, steps, block.narrow, widths));
    buf_put(out, widths, sizeof widths);
    for (size_t m = 0; m < PQ_MINIBLOCKS; m++) {
        if (!widths[m]) continue;
        uint8_t *into = buf_extend(out, widths[m] * PQ_MINIBLOCK / 8);
        if (!into) return;
        if (wide) pack_wide(kernels, block.wide + m * PQ_MINIBLOCK, widths[m], into);
        else kernels->pack(block.narrow + m * PQ_MINIBLOCK, PQ_MINIBLOCK / 8, widths[m], into);
    }
}

void pq_put_deltas(buf *out, const void *values, size_t count, size_t value_bytes) {
    const pq_encode_kernels *kernels = pq_encode_kernels_pick();
    assert(count && (value_bytes == 4 || value_bytes == 8));
    bool wide = value_bytes == 8;
    buf_put_varint(out, PQ_DELTA_BLOCK);
    buf_put_varint(out, PQ_MINIBLOCKS);
    buf_put_varint(out, count);
    buf_put_zigzag(out, wide ? *(const int64_t *)values : *(const int32_t *)values);
    for (size_t at = 0; at + 1 < count; at += PQ_DELTA_BLOCK) {
        put_block(kernels, out, (const uint8_t *)values + at * value_bytes, MIN(count - 1 - at, PQ_DELTA_BLOCK), wide);
    }
}
