/* Splits keys into shards by hash, so that work which does not fit in memory can be done a shard at a time, or by
 * several workers. Equal keys always fall into the same shard. The hash is independent of the one in a keymap.
 *
 * A split divides the hashes into numbered ranges, and a shard is one range or several that follow each other. The
 * callers decide what to do with the shards, since some spill their rows and some read them again. */
#pragma once

#include "column/spool.h"

/* Which part of the hash picks the range. A shard that is split again needs another rule, or another depth, or else
 * its keys would fall into few of the new ranges. The rule can also decide the order of rows in a file. */
typedef enum {
    SPLIT_BY_HIGH_BITS,
    SPLIT_BY_REMAINDER,
    SPLIT_BY_DEPTH,    /* Sixteen bits for each `depth`, from the lowest up. */
    SPLIT_BY_REMIXING, /* All bits, mixed again, so that it is independent of every depth. */
} key_split_rule;

typedef struct {
    key_split_rule rule;
    size_t num_ranges;
    unsigned depth; /* Below 4. Only for SPLIT_BY_DEPTH. */
} key_split;

typedef struct {
    key_split split;
    size_t first, size; /* Its ranges. */
} key_shard;

uint64_t key_split_hash(const col_array *keys, size_t row);

static inline size_t key_split_range(key_split split, const col_array *keys, size_t row) {
    if (split.num_ranges == 1) return 0;

    uint64_t hash = key_split_hash(keys, row);
    switch (split.rule) {
    case SPLIT_BY_HIGH_BITS: return (hash >> 32) * split.num_ranges >> 32;
    case SPLIT_BY_REMAINDER: return hash % split.num_ranges;
    case SPLIT_BY_DEPTH: return (hash >> 16 * split.depth & 0xFFFF) * split.num_ranges >> 16;
    case SPLIT_BY_REMIXING: return (hash * UINT64_C(0x9E3779B97F4A7C15) >> 32) * split.num_ranges >> 32;
    }
    return 0;
}

static inline bool key_shard_is_whole(key_shard shard) { return shard.size == shard.split.num_ranges; }

static inline bool key_shard_has(key_shard shard, const col_array *keys, size_t row) {
    return key_split_range(shard.split, keys, row) - shard.first < shard.size;
}

/* One of `count` parts of a shard, which are as equal as its ranges allow. */
static inline key_shard key_shard_part(key_shard shard, size_t part, size_t count) {
    size_t start = shard.size * part / count, end = shard.size * (part + 1) / count;
    return (key_shard){shard.split, shard.first + start, end - start};
}

/* Appends each of `rows` to the spool of its key's range. `spools` has one for each range. */
parka_status key_split_scatter(key_split split, const col_array *rows, const col_array *keys, spool *const *spools,
                               parka_error *err);
