/* Sorts keys into the order of an HFile, and starts the HFiles that we write. */
#pragma once

#include "format/hfile/writer.h"
#include "table/env.h"
#include "util/vec.h"

/* An entry of an HFile's file info. It says that the rows are in the order of their bytes, which Spark's may not be. */
#define MDT_INFO_ORDERED "parka.ordered"

typedef struct {
    uint64_t start; /* Its first eight bytes as a big-endian number, which decides most comparisons. */
    const uint8_t *at;
    uint32_t size;
    uint32_t number; /* The caller's. It breaks ties. */
} mdt_key;

static inline mdt_key mdt_key_of(span key, uint32_t number) {
    uint64_t start = 0;
    if (key.size) memcpy(&start, key.at, MIN(key.size, sizeof start));
    return (mdt_key){__builtin_bswap64(start), key.at, (uint32_t)key.size, number};
}

static inline span mdt_key_span(const mdt_key *key) { return (span){key->at, key->size}; }

static inline int mdt_key_order(const mdt_key *a, const mdt_key *b) {
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    int order = span_compare(mdt_key_span(a), mdt_key_span(b));
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

typedef VEC(mdt_key) mdt_keys;

/* Sorts the keys, or fails if their array has. */
parka_status mdt_keys_sort(mdt_keys *keys, parka_error *err);

/* Starts a file of our records. `*out` starts NULL, and the caller frees it even after a failure. */
parka_status mdt_hfile_start(const tbl_env *env, io_output *to, bool compressed, hfile_writer **out, parka_error *err);
