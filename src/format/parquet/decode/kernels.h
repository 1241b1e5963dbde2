/* The decoder's inner loops, in plain C and in AVX2. Each may read and write MEM_SLACK past what it is given.
 * Packed values lie least significant bit first, and `first` is the number of the first one wanted. */
#pragma once

#include "util/cursor.h"
#include "util/mem.h"

#define PQ_SHORT_STRING 64

typedef struct {
    const uint8_t *bytes;
    size_t first;
    unsigned width; /* In bits: at most 32, but 64 for `sum64`. */
} pq_packed;

/* Strings that each share a prefix with the one before, none longer than PQ_SHORT_STRING. */
typedef struct {
    const uint32_t *prefix_sizes, *suffix_sizes;
    const uint8_t *suffixes; /* As many bytes before them can be read as the first string's prefix has. */
    uint8_t *previous;       /* PQ_SHORT_STRING bytes, left holding the last string. */
    size_t longest;
} pq_prefixed;

/* Where strings are added: after `size` bytes, with the end of each going to `ends`. Both advance. */
typedef struct {
    uint8_t *bytes;
    size_t size;
    uint32_t *ends;
} pq_string_sink;

typedef struct {
    void (*unpack)(pq_packed in, size_t count, uint32_t *out);
    /* Running sums from `last`, each step being a packed value plus `least`. */
    void (*sum32)(pq_packed in, size_t count, uint32_t least, uint32_t last, uint32_t *out);
    void (*sum64)(pq_packed in, size_t count, uint64_t least, uint64_t last, uint64_t *out);
    uint32_t (*greatest)(const uint32_t *values, size_t count);
    /* Copies the values that `keep` marks, and counts them. `out` has room for all, and does not overlap `in`. */
    size_t (*compact)(const uint8_t *in, size_t width, const uint8_t *keep, size_t count, uint8_t *out);
    /* Big-endian numbers of `width` bytes, at most 16, become 128-bit ones. */
    void (*widen_decimals)(const uint8_t *in, size_t width, size_t count, uint8_t *out);
    void (*join_prefixed)(pq_prefixed in, const uint8_t *keep, size_t count, pq_string_sink *out);
} pq_decode_kernels;

extern const pq_decode_kernels pq_decode_scalar, pq_decode_avx2;
const pq_decode_kernels *pq_decode_pick(void);
