#include "format/parquet/decode/rle.h"

#include "column/bits.h"
#include "format/parquet/decode/kernels.h"

bool pq_rle_start_codes(span values, pq_rle *out) {
    uint8_t width = 0;
    cur_read(&values, &width, 1); /* A page of nulls may lack even this. */
    *out = pq_rle_start(values, width);
    return width <= 32;
}

pq_rle pq_rle_start_bits(span bits) { return (pq_rle){.width = 1, .left = bits.size * 8, .packed = bits.at}; }

static bool start_packed(pq_rle *rle, size_t groups) {
    span run = {0};
    cur_take(&rle->in, MIN(groups * rle->width, rle->in.size), &run); /* Some writers do not pad the last group. */
    rle->left = run.size == groups * rle->width ? groups * 8 : run.size * 8 / rle->width;
    rle->packed = rle->width ? run.at : NULL;
    rle->position = 0;
    return true;
}

static bool start_repeated(pq_rle *rle, size_t count) {
    span stored;
    uint32_t word;
    if (!cur_take(&rle->in, (rle->width + 7) / 8, &stored)) return false;
    memcpy(&word, stored.at, sizeof word);
    uint64_t value = word & ((UINT64_C(1) << 8 * stored.size) - 1);
    if (value >> rle->width) return false;
    rle->value = (uint32_t)value;
    rle->packed = NULL;
    rle->left = count;
    return true;
}

/* Makes the current run one that has values left. */
static inline bool find_run(pq_rle *rle) {
    while (!rle->left) {
        uint64_t header;
        rle->value = 0;
        if (!cur_varint(&rle->in, &header) || header > UINT32_MAX) return false;
        if (!(header & 1 ? start_packed(rle, header >> 1) : start_repeated(rle, header >> 1))) return false;
    }
    return true;
}

static inline void advance(pq_rle *rle, size_t count) {
    rle->left -= count;
    rle->position += count;
}

/* Writes whole groups of eight, which spares short runs a loop over their tail. */
static inline void fill(uint32_t *out, uint32_t value, size_t count) {
    const uint32_t group[8] = {value, value, value, value, value, value, value, value};
    for (size_t i = 0; i < count; i += 8) memcpy(out + i, group, sizeof group);
}

bool pq_rle_read(pq_rle *rle, size_t count, uint32_t *out) {
    const pq_decode_kernels *kernels = pq_decode_pick();
    for (size_t step; count; count -= step, out += step) {
        if (!find_run(rle)) return false;
        step = MIN(count, rle->left);
        if (rle->packed) kernels->unpack((pq_packed){rle->packed, rle->position, rle->width}, step, out);
        else fill(out, rle->value, step);
        advance(rle, step);
    }
    return true;
}

static void unpack_bytes(const pq_rle *rle, size_t count, uint8_t *out) {
    enum { PART = 512 };
    uint32_t wide[PART];
    for (size_t done = 0; done < count; done += PART) {
        size_t step = MIN(count - done, PART);
        pq_decode_pick()->unpack((pq_packed){rle->packed, rle->position + done, rle->width}, step, wide);
        for (size_t i = 0; i < step; i++) out[done + i] = (uint8_t)wide[i];
    }
}

bool pq_rle_read_bytes(pq_rle *rle, size_t count, uint8_t *out) {
    for (size_t step; count; count -= step, out += step) {
        if (!find_run(rle)) return false;
        step = MIN(count, rle->left);
        if (!rle->packed) memset(out, (int)rle->value, step);
        else if (rle->width == 1) col_bits_unpack(rle->packed, rle->position, step, out);
        else unpack_bytes(rle, step, out);
        advance(rle, step);
    }
    return true;
}

bool pq_rle_skip(pq_rle *rle, size_t count) {
    for (size_t step; count; count -= step) {
        if (!find_run(rle)) return false;
        step = MIN(count, rle->left);
        advance(rle, step);
    }
    return true;
}

bool pq_rle_repeats(pq_rle *rle, size_t count) {
    if (find_run(rle)) return !rle->packed && rle->left >= count;
    rle->in.size = 0; /* So that the read that follows does not resume after the damage. */
    return false;
}
