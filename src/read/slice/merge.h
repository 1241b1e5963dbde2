/* The merge of a file slice, decided from keys and ordering values alone, so that rows can then be read in any order.
 * As in Hudi, the logs are folded first, and the result meets the base row.
 *
 * Logs with too many keys for memory are merged in shards, by the hash of the key.
 *
 * A reference numbers the log rows across all blocks, then the base rows that were hit. Partial merges count down from
 * KEY_ABSENT - 1. */
#pragma once

#include "column/keys/keybits.h"
#include "read/slice/log_blocks.h"
#include "read/slice/probe.h"
#include "read/slice/version.h"

/* What the logs say of one key. */
typedef struct {
    uint32_t ref;
    uint32_t order; /* A row of `orders`, or KEY_ABSENT. */
    bool deleted;
    bool in_base;
} merge_entry;

/* A row with the winner's values where it has them, and the loser's elsewhere. */
typedef struct {
    uint32_t winner, loser;
} partial_merge;

typedef struct {
    const read_context *context;
    const keymap *only; /* NULL for all keys. */
    data_file base;     /* Zeroed if there is none. */
    slice_blocks blocks;
    size_t num_log_rows, num_shards;

    /* Of the shard that was last decided. */
    size_t shard;
    keybits only_bits;
    keymap log_keys;
    buf entries;      /* A merge_entry for each of `log_keys`. */
    buf targets;      /* While `targeted`, a probe_target for each log row. */
    bool targeted;    /* Every block so far says which base rows it replaces. */
    probe_hits hits;  /* Base rows whose key is in `only`, or without that in the logs. */
    buf hit_entries;  /* For each hit a uint32: its entry, or KEY_ABSENT. */
    col_array orders; /* Of the log rows, then the hits. */
    size_t first_hit_order;

    buf base_rows; /* Rising uint32s: with `only` the base rows that are shown, else those that are not. */
    buf shown;     /* The uint32 references of the other rows that are shown. */
    buf partial_merges;
    bool gathers; /* `shown` may hold partial merges or repeats, so a mask over the blocks cannot stand for it. */
} slice_merge;

/* Opens the files. `only` must outlive the result, and makes it one shard. The caller closes `out` even after a
 * failure. */
parka_status merge_begin(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                         parka_error *err);
parka_status merge_decide(slice_merge *merge, size_t shard, parka_error *err);
/* Frees what was decided. */
void merge_forget(slice_merge *merge);
/* For another thread, once a shard has been decided. It shares the files, so it is forgotten and not closed. */
slice_merge merge_borrow(const slice_merge *merge);

/* Begins, and decides every key as one shard. */
parka_status merge_open(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                        parka_error *err);
void merge_close(slice_merge *merge);

static inline key_version merge_entry_version(const slice_merge *m, const merge_entry *entry) {
    return (key_version){entry->order == KEY_ABSENT ? NULL : &m->orders, entry->order};
}

static inline key_version merge_hit_version(const slice_merge *m, size_t hit) {
    return (key_version){m->orders.field ? &m->orders : NULL, m->first_hit_order + hit};
}

static inline const merge_entry *merge_hit_entry(const slice_merge *m, size_t hit) {
    uint32_t entry = BUF_ITEMS(&m->hit_entries, uint32_t)[hit];
    return entry == KEY_ABSENT ? NULL : BUF_ITEMS(&m->entries, merge_entry) + entry;
}

parka_status merge_count_rows(const read_context *context, const view_slice *slice, uint64_t *out, parka_error *err);

/* Unmarks in `given` the values that the table's partial update mode takes for no value. */
void merge_unmark_withheld(const tbl_config *config, const col_array *values, uint8_t *given);

/* Fills `sparse` with the rows of `shown`. */
parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err);
