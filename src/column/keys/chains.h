/* A hash table from keys to the rows that have them, in eight bytes a row. It holds no keys, so it gives candidates:
 * all the rows that have a key, and now and then another. The caller compares.
 *
 * The rows of a bucket form a chain. A link has a row's number plus one, a bit that says whether the chain goes on,
 * and as much of that row's hash as fits. An empty bucket has 0. Adding a row takes no branch, and a key may repeat any
 * number of times. */
#pragma once

#include "util/vec.h"

#define CHAINS_MOST_ROWS ((size_t)1 << 29)
#define CHAINS_BYTES_PER_ROW 8

typedef struct {
    uint32_t *heads; /* For each bucket, the link to its last row. */
    uint32_t *links; /* For each row, the link to the one before it in its bucket. */
    size_t num_buckets;
    unsigned row_bits; /* The bit above them says that the chain goes on. */
} key_chains;

/* A row, and the number of a wanted key. */
typedef struct {
    uint32_t row, number;
} key_candidate;

typedef VEC(key_candidate) key_candidates;

/* Takes over `hashes`, a block with the hash of each row's key, even after a failure. */
parka_status chains_make(mem_pool *mem, uint32_t *hashes, size_t rows, key_chains *out, parka_error *err);
void chains_clear(key_chains *chains);
size_t chains_size_bytes(const key_chains *chains);

/* Appends the candidates for `count` wanted keys, in no order. */
parka_status chains_find(const key_chains *chains, const uint32_t *hashes, size_t count, key_candidates *out,
                         parka_error *err);
