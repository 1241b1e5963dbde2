/* Finds matches and writes snappy's elements, for the compressor and the splicer. decode/snappy.c gives the format. */
#pragma once

#include "util/buf.h"

#define PQ_SNAPPY_HASH_BITS 13
/* Snappy allows 4. Shorter matches save a byte or two, hide longer ones, and cost writer and reader an element each. */
#define PQ_SNAPPY_LEAST_MATCH 6

typedef struct {
    const uint8_t *in;
    size_t size;
    size_t done; /* How much of `in` the elements so far stand for. */
    uint8_t *out;
    uint16_t seen[1 << PQ_SNAPPY_HASH_BITS]; /* The low bits of the last position with each hash. */
} pq_snappy_writer;

static inline uint64_t pq_snappy_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline size_t pq_snappy_hash(uint64_t word) {
    return word * (UINT64_C(0x9E3779B97F4A7C15) << (64 - 8 * PQ_SNAPPY_LEAST_MATCH)) >> (64 - PQ_SNAPPY_HASH_BITS);
}

/* Puts a copy of at most 64 bytes, in two bytes if its distance and size are small enough and else in three. Which of
 * them cannot be predicted, so there is no branch. */
static inline uint8_t *pq_snappy_put_copy(uint8_t *out, size_t distance, size_t size) {
    uint32_t far = (uint32_t)(distance << 8 | (size - 1) << 2 | 2);
    uint32_t near = (uint32_t)((distance & 255) << 8 | distance >> 8 << 5 | (size - 4) << 2 | 1);
    uint32_t is_near = (distance >> 11 | (size - 4) >> 3) == 0;
    uint32_t element = far ^ ((far ^ near) & -is_near);
    memcpy(out, &element, sizeof element);
    return out + 3 - is_near;
}

/* Writes the size, and reserves `room` bytes of `out` for the elements. False when out of memory. */
bool pq_snappy_begin(pq_snappy_writer *w, span in, size_t room, buf *out);
/* Writes elements for the input up to `stop`, and further if a match runs on. For n bytes they take at most
 * n + n / 60 + 1. */
void pq_snappy_advance(pq_snappy_writer *w, size_t stop);
