/* Keys in the order of an HFile, and the HFiles that we make of them. */
#pragma once

#include "format/hfile/writer.h"
#include "table/env.h"

/* An entry of the file info that says that the rows are in the order of their bytes, which Spark's may not be. */
#define MDT_INFO_ORDERED "parka.ordered"

typedef struct {
    uint64_t start; /* Its first bytes, as a number. */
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

/* Sorts a buffer of mdt_keys, after reporting if it failed. */
parka_status mdt_keys_sort(buf *keys, parka_error *err);

/* Starts a file of our records. `*out` starts NULL, and the caller frees it even after a failure. */
parka_status mdt_hfile_start(const tbl_env *env, io_output *to, bool compressed, hfile_writer **out, parka_error *err);
