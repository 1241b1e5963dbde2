/* The encoder's inner loops, each with a scalar twin and one for AVX2. Inputs and outputs need MEM_SLACK after them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The delta encodings take values in blocks, each of a few miniblocks that have a bit width of their own. */
#define PQ_MINIBLOCK 64
#define PQ_MINIBLOCKS 4
#define PQ_DELTA_BLOCK ((size_t)PQ_MINIBLOCK * PQ_MINIBLOCKS)

typedef struct {
    int64_t min, max;
} pq_range;

typedef struct {
    /* Packs groups of 8 values, which fit `width` bits, into `width` bytes each. */
    void (*pack)(const uint32_t *values, size_t groups, unsigned width, uint8_t *out);
    /* The first multiple of 8 at which `least` equal values begin, or `count`. `least` is a multiple of 8. */
    size_t (*find_run)(const uint32_t *values, size_t count, size_t least);
    /* How many of the values, from the first on, are equal. */
    size_t (*run_length)(const uint32_t *values, size_t count);
    /* Of at least one value. */
    pq_range (*range32)(const int32_t *values, size_t count);
    pq_range (*range64)(const int64_t *values, size_t count);
    /* Takes the `count` steps, at most a block, between count + 1 values. Returns the least, and fills a whole block
     * with how far each lies above it, and `widths` with the bits that each miniblock needs. */
    int64_t (*steps32)(const uint32_t *values, size_t count, uint32_t *block, uint8_t *widths);
    int64_t (*steps64)(const uint64_t *values, size_t count, uint64_t *block, uint8_t *widths);
} pq_encode_kernels;

extern const pq_encode_kernels pq_encode_scalar, pq_encode_avx2;
const pq_encode_kernels *pq_encode_kernels_pick(void);

static inline unsigned pq_bits_needed(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

/* Appends runs of bits to a byte stream, from the least significant up. */
typedef struct {
    uint8_t *at;
    uint64_t pending;
    unsigned used; /* Below 8. */
} pq_bit_sink;

/* `width` is at most 56. */
static inline void pq_bits_put(pq_bit_sink *sink, uint64_t bits, unsigned width) {
    uint64_t word = sink->pending | bits << sink->used;
    __builtin_memcpy(sink->at, &word, sizeof word);
    unsigned total = sink->used + width;
    *sink = (pq_bit_sink){sink->at + total / 8, word >> (total & 56), total % 8};
}
