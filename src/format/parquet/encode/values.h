/* Writes a page's values in the *direct* encodings, which are those that need no dictionary, and chooses a leaf's
 * encoding. */
#pragma once

#include "format/parquet/encode/shred.h"

/* Only PLAIN takes no values at all. A failure shows in `out`. Gives the size of the values' own bytes, which come
 * last, after any packed numbers. */
size_t pq_put_values(buf *out, const pq_leaf *leaf, pq_encoding encoding, const pq_dense *values, vec_u32 *scratch);

/* How many bytes two values share at their front. Both need MEM_SLACK. */
static inline size_t pq_shared_prefix(span a, span b) {
    size_t most = MIN(a.size, b.size);
    for (size_t i = 0;; i += 8) {
        uint64_t x;
        uint64_t y;
        memcpy(&x, a.at + i, 8);
        memcpy(&y, b.at + i, 8);
        if (x != y) return MIN(i + (size_t)__builtin_ctzll(x ^ y) / 8, most);
        if (i + 8 >= most) return most;
    }
}

typedef struct {
    bool dictionary;
    pq_encoding direct; /* For use without a dictionary. */
} pq_choice;

/* Judges by a sample of `array`, the leaf's own. The same values always give the same choice. */
pq_choice pq_choose_encoding(const pq_leaf *leaf, const col_array *array, bool portable);
