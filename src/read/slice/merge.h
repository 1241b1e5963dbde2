/* Merges a file slice: decides which of its base rows and log rows make up its current rows. The decision needs only
 * keys and ordering values. Once it is made, the rows themselves can be read in any order, on any thread, and a
 * filter can skip any page (read/slice/reader.h).
 *
 * As in Hudi, the logs are first folded into one entry for each key, and that entry then meets the key's base row.
 * version_wins decides each meeting. Logs with too many keys for memory are merged one shard of the keys at a time.
 *
 * States
 *
 *    begun     after merge_begin or merge_forget: the files are open, and nothing is decided
 *    decided   after merge_decide: the results are those of one shard, until the next merge_decide or merge_forget
 *
 * After a failure the merge can only be forgotten or closed.
 *
 * Rows are named by references. A hit is a base row whose key the merge is about.
 *
 *    0 ... num_log_rows - 1     the log rows, through all the blocks in order
 *    num_log_rows + i           hit i
 *    KEY_ABSENT - 1 - i         partial merge i, a row that is combined from two others
 *
 * Invariants of a decided merge
 *
 *   1. `entries` has one item for each of `log_keys`, and `hit_entries` one for each hit.
 *   2. The hits' rows rise, and so do `base_rows`, which are some of them.
 *   3. Unless `gathers` is set, there are no partial merges, and `shown` has only log rows, each once.
 *   4. No delete is shown, and a partial merge refers only to rows and to earlier partial merges.
 *   5. A log row's reference is the same in every shard.
 *   6. A merge that is limited to `only` some keys has one shard. */
#pragma once

#include "column/keys/keybits.h"
#include "read/slice/cached_probe.h"
#include "read/slice/deleted_rows.h"
#include "read/slice/log_blocks.h"
#include "read/slice/probe.h"
#include "read/slice/version.h"
#include "util/vec.h"

/* What the logs say of one key. */
typedef struct {
    uint32_t ref;   /* The row that has won so far. */
    uint32_t order; /* Its ordering value, as a row of `orders`; KEY_ABSENT if it goes by commit order. */
    bool deleted;
    bool in_base; /* The base file has the key too. */
} merge_entry;

/* A row with the winner's values where it has them, and the loser's elsewhere. */
typedef struct {
    uint32_t winner, loser; /* References. */
} partial_merge;

typedef struct {
    const read_context *context;
    const keymap *only; /* The keys to merge, or NULL for all. */
    bool is_cached;     /* It has `only`, and uses the caches of keys. */
    const view_file *base_file;
    data_file base; /* Zeroed if there is none. */
    slice_blocks blocks;
    size_t num_log_rows, num_shards; /* The log rows are counted by the first merge_decide. */

    /* The rest is about the shard that was last decided. */
    size_t shard;
    keybits only_bits;  /* Speeds up searches of `only`. */
    wanted_keys wanted; /* `only`, as the caches are asked for it. */
    keymap log_keys;
    VEC(merge_entry) entries; /* Indexed by a key's number in `log_keys`. */

    /* A block that parka wrote names the base rows that it replaces. If every block does, the base file's keys need
     * not be read. */
    bool targeted;       /* Every block so far has named them, or is a delete block and `finds_deletes` is set. */
    bool finds_deletes;  /* It takes the rows of deletes from deleted_rows.h. */
    target_list targets; /* One for each log row, until the base file has been probed. */

    probe_hits hits;           /* The base rows whose key is in `only`, or, without `only`, in the logs. */
    VEC(uint32_t) hit_entries; /* For each hit, its index in `entries`, or KEY_ABSENT. */
    col_array orders; /* The ordering values of the log rows, and then of the hits. Zeroed if the table has none. */
    size_t first_hit_order;

    /* The result. */
    row_numbers base_rows; /* With `only`, the base rows that are shown. Without it, those that are not. */
    VEC(uint32_t) shown;   /* The references of the other rows that are shown. */
    VEC(partial_merge) partial_merges;
    bool gathers; /* `shown` may have partial merges or repeats, so only merge_gather can read its rows. */
} slice_merge;

/* Opens the slice's files, and chooses the number of shards. `only` must outlive the merge. The caller closes `out`
 * even after a failure. */
parka_status merge_begin(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                         parka_error *err);
parka_status merge_decide(slice_merge *merge, size_t shard, parka_error *err);
/* Must come between merge_decide and reading the shown rows. A cached merge has opened few of its blocks or none. This
 * opens those that the rows are in, and drops the rest, so the merge cannot be decided again. */
parka_status merge_open_rows(slice_merge *merge, parka_error *err);
/* Frees what was decided, and keeps the files open. */
void merge_forget(slice_merge *merge);
/* Gives a begun copy in which another thread can decide a shard. The original must have decided one, so that the log
 * rows are numbered. The copy shares the files, so end it with merge_forget and not merge_close. */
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

/* What the logs say of a hit's key, or NULL if nothing. */
static inline const merge_entry *merge_hit_entry(const slice_merge *m, size_t hit) {
    uint32_t entry = m->hit_entries.at[hit];
    return entry == KEY_ABSENT ? NULL : m->entries.at + entry;
}

parka_status merge_count_rows(const read_context *context, const view_slice *slice, uint64_t *out, parka_error *err);

/* Unmarks in `given` the values that the table's partial update mode treats as not given, so that the older value
 * stays. */
void merge_unmark_withheld(const tbl_config *config, const col_array *values, uint8_t *given);

/* Fills `sparse` with the rows of `shown`. */
parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err);

/* Some of the rows of `shown`. */
typedef struct {
    size_t first, count;
    uint64_t most_bytes; /* For the rows that they draw on. A single row may take any. */
    bool exceeded;       /* The gathering gave up. The caller tries fewer rows. */
} merge_batch;

parka_status merge_gather_batch(const slice_merge *merge, const col_set *columns, merge_batch *batch, col_array *sparse,
                                parka_error *err);
