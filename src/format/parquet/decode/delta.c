#include "format/parquet/decode/delta.h"

#include "format/parquet/decode/kernels.h"

bool pq_delta_start(span in, pq_delta *out) {
    uint64_t block_values;
    uint64_t miniblocks;
    int64_t first;
    *out = (pq_delta){.in = in};
    if (!in.size) return true; /* A page of nulls may have no header. */
    if (!cur_varint(&in, &block_values) || !cur_varint(&in, &miniblocks)) return false;
    if (!cur_varint(&in, &out->left) || !cur_zigzag(&in, &first)) return false;
    if (!miniblocks || !block_values || block_values > UINT32_MAX || block_values % miniblocks) return false;
    out->in = in;
    out->miniblocks = miniblocks;
    out->miniblock_values = block_values / miniblocks;
    out->at_first = out->left > 0;
    out->last = (uint64_t)first;
    return out->miniblock_values % 8 == 0;
}

static inline bool next_miniblock(pq_delta *d, unsigned most_bits) {
    if (!d->widths.size) {
        int64_t least;
        if (!cur_zigzag(&d->in, &least) || !cur_take(&d->in, d->miniblocks, &d->widths)) return false;
        d->least_delta = (uint64_t)least;
    }
    /* Neighbours of one width are packed as if they were one, and are cheaper to take so. */
    uint8_t width = d->widths.at[0];
    size_t alike = 1;
    while (alike < d->widths.size && d->widths.at[alike] == width) alike++;
    d->widths = (span){d->widths.at + alike, d->widths.size - alike};
    d->width = width;
    d->position = 0;
    d->packed_left = alike * d->miniblock_values;
    size_t padded = d->packed_left / 8 * width;
    size_t needed = padded;
    span packed;
    if (d->packed_left > d->left) {
        /* Only miniblocks with values are stored. The last should be padded, but need not be. */
        size_t used = (d->left + d->miniblock_values - 1) / d->miniblock_values;
        d->packed_left = d->left;
        padded = MIN(used * d->miniblock_values / 8 * width, d->in.size);
        needed = (d->left * width + 7) / 8;
    }
    if (width > most_bits || !cur_take(&d->in, MAX(needed, padded), &packed)) return false;
    d->packed = packed.at;
    return true;
}

/* Some writers take 32-bit deltas in 64 bits, so that they can be 33 wide. */
static void sum_wide32(pq_packed in, size_t count, const pq_delta *d, uint32_t *out) {
    uint64_t sum = d->last;
    for (size_t i = 0; i < count; i++, in.first++) {
        pq_decode_scalar.sum64(in, 1, d->least_delta, sum, &sum);
        out[i] = (uint32_t)sum;
    }
}

static inline bool read_values(pq_delta *d, size_t count, bool wide, void *out) {
    uint32_t *out32 = out;
    uint64_t *out64 = out;
    const pq_decode_kernels *kernels = pq_decode_pick();
    size_t done = 0;
    if (count > d->left) return false;
    if (count && d->at_first) {
        if (wide) out64[done++] = d->last;
        else out32[done++] = (uint32_t)d->last;
        d->at_first = false;
        d->left--;
    }
    while (done < count) {
        if (!d->packed_left && !next_miniblock(d, wide ? 64 : 33)) return false;
        size_t step = MIN(count - done, d->packed_left);
        pq_packed in = {d->packed, d->position, d->width};
        if (wide) kernels->sum64(in, step, d->least_delta, d->last, out64 + done);
        else if (d->width > 32) sum_wide32(in, step, d, out32 + done);
        else kernels->sum32(in, step, (uint32_t)d->least_delta, (uint32_t)d->last, out32 + done);
        done += step;
        d->last = wide ? out64[done - 1] : out32[done - 1];
        d->position += step;
        d->packed_left -= step;
        d->left -= step;
    }
    return true;
}

bool pq_delta_read32(pq_delta *delta, size_t count, uint32_t *out) { return read_values(delta, count, false, out); }
bool pq_delta_read64(pq_delta *delta, size_t count, uint64_t *out) { return read_values(delta, count, true, out); }

bool pq_delta_rest(const pq_delta *delta, span *rest) {
    pq_delta d = *delta;
    for (d.left -= d.at_first + d.packed_left; d.left; d.left -= d.packed_left) {
        if (!next_miniblock(&d, 64)) return false;
    }
    *rest = d.in;
    return true;
}
