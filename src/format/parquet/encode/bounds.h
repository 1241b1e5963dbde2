/* Bounds are the least and greatest value of a page or chunk, by which readers skip it. They are formatted as Parquet's
 * statistics hold them: as PLAIN values, without a length. */
#pragma once

#include "format/parquet/encode/shred.h"

/* A longer string is cut, but never to less than this: so a shorter bound is one of the values. */
#define PQ_BOUND_BYTES 64

/* Appends the two bounds of at least one value, and gives the size of the first. Appends nothing and returns false if
 * there is a NaN: engines disagree on where it sorts, and each would prune by bounds that left it out. */
bool pq_put_bounds(buf *out, const pq_leaf *leaf, const pq_dense *values, size_t *min_bytes);

int pq_bounds_compare(const pq_leaf *leaf, span a, span b);

static inline bool pq_bound_is_exact(const pq_leaf *leaf, span bound) {
    return leaf->type != PQ_BYTE_ARRAY || bound.size < PQ_BOUND_BYTES;
}

/* Whether `bound` may owe its place to `value`, which is formatted as a bound is. */
bool pq_bound_rests_on(const pq_leaf *leaf, span bound, span value);
