/* Writes zstd frames that have no matches, only Huffman-coded bytes. That suits values such as UUIDs and decimals,
 * which use few of a byte's values but repeat nothing. libzstd reads the frames. It is several times slower at writing
 * them, because it searches for matches and counts the bytes of every page anew. */
#pragma once

#include "format/parquet/encode/huffman.h"

/* Starts zeroed. A code is kept from one block to the next, for as long as it does about as well as at first. */
typedef struct {
    pq_huffman code;
    double first_ratio; /* Of the block that the code was made for. 0 if there is no code yet. */
} pq_zstd_huffman;

/* Appends a frame to `out`, where a failure shows. The first `head_bytes` of `in`, which is not empty, are stored as
 * they are, so that they do not spoil the code of the rest. */
void pq_zstd_huffman_compress(pq_zstd_huffman *state, span in, size_t head_bytes, buf *out);
