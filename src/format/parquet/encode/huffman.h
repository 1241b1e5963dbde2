/* A Huffman code for bytes, in the form that zstd has for its literals (RFC 8878, section 4.2). */
#pragma once

#include "util/buf.h"

#define PQ_HUFFMAN_LONGEST_BITS 11
#define PQ_HUFFMAN_MOST_TREE_BYTES 128

typedef struct {
    uint32_t codes[256];
    uint32_t lengths[256];                        /* In bits. Far above any real length for a byte that has no code. */
    uint8_t tree[PQ_HUFFMAN_MOST_TREE_BYTES + 8]; /* The code as a block describes it, and room to move whole words. */
    size_t tree_bytes;
} pq_huffman;

/* About what a code made for `bytes` would leave of their size, without the tree. */
double pq_huffman_ratio(span bytes);
/* Makes a code for the bytes that occur in `bytes`. */
void pq_huffman_build(span bytes, pq_huffman *out);

static inline size_t pq_huffman_stream_bound(size_t count) { return count * PQ_HUFFMAN_LONGEST_BITS / 8 + 1; }
/* Writes one stream, and gives its end; or NULL if some byte has no code. `out` needs MEM_SLACK after the bound. */
uint8_t *pq_huffman_put_stream(const pq_huffman *code, span bytes, uint8_t *out);
