/* What all the reading of one operation shares: the table's state, schema and keys, and its share of memory. */
#pragma once

#include "table/files/view.h"
#include "table/keygen/record_key.h"
#include "util/budget.h"

/* What a query read and skipped, for explaining it. "Groups" are row groups. */
typedef struct {
    atomic_uint_least64_t base_files, log_files, cdc_files, groups_read, groups_skipped, rows_skipped, rows_decoded;
    atomic_uint_least64_t files_ruled_out, keys_compared; /* In a search for given keys. */
} read_counts;

/* What searches for given keys are for. It decides which caches of keys they use and make. */
typedef enum {
    SEARCH_UNCACHED, /* The files may be uncommitted or superseded, or are to be checked. */
    SEARCH_TO_READ,  /* It stores nothing. */
    SEARCH_TO_WRITE,
} search_purpose;

typedef struct {
    const tbl_env *env;
    const tbl_state *state;
    const tbl_schema *schema;
    const tbl_keys *keys;
    read_counts *counts;      /* May be NULL. */
    struct shard_pass *shard; /* Set by shards_run. */
    search_purpose purpose;
    bool nulls_misfits; /* A stored value that does not fit its column's later type is read as null. */
} read_context;

static inline read_context read_context_for(const read_context *context, search_purpose purpose) {
    read_context copy = *context;
    copy.purpose = purpose;
    return copy;
}

#define READ_COUNT(context, counter, amount)                                                                           \
    ((context)->counts ? (void)((context)->counts->counter += (amount)) : (void)0)

/* The bytes that one batch should stay under, so that those in flight fit in the memory limit. */
static inline size_t read_batch_bytes(const tbl_env *env) {
    uint64_t share = budget_batch(env->mem, pool_threads(env->pool));
    return (size_t)MIN(MAX(share, 256 << 10), 32 << 20);
}

/* What one thread may hold of a slice beyond its batches: the state of a merge, or the changed rows. A column
 * cannot pass 2 GB, so neither does this. */
static inline uint64_t read_room_bytes(const tbl_env *env) {
    return MIN(budget_merge(env->mem, pool_threads(env->pool)) + 2, LIMIT_MB(1536));
}
