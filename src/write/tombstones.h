/* What one attempt at a write reads and changes of the table's tombstones. A tombstone remembers a deleted key's
 * ordering value, so that an older row which arrives later stays out. index/tombstone_file.h has their stored form.
 *
 * A delete that wins, and has an ordering value, sets its key's tombstone, even where the key has no row. Any other row
 * or delete that takes effect ends the tombstone. An attempt's changes go to one new file, together with the contents
 * of the smaller old files. They count from the commit whose list names that file. */
#pragma once

#include "index/tombstone_set.h"
#include "util/encoding/wire.h"
#include "write/write_plan.h"

#define TOMBSTONE_SHARD_BITS 6
#define TOMBSTONE_SHARDS (1 << TOMBSTONE_SHARD_BITS)

struct write_tombstones {
    tombstone_set seen; /* With the smallest file first. */
    uint64_t erasures;  /* The table's count of erasures before those files were opened. */

    pthread_mutex_t lock;            /* Guards the next two members. */
    spool changes[TOMBSTONE_SHARDS]; /* Packed entries with no time yet, by the first bits of their key. */
    uint64_t num_changes;

    uint64_t time;         /* The time of the changes: later than that of any entry seen. */
    tombstone_run written; /* Its instant is empty if no file was needed. */
    size_t num_merged;     /* How many of the seen files it takes in, and so replaces. */
};

/* Sets `plan->tombstones` for the target's state, in place of any before. It stays NULL in a table that can
 * have none. */
parka_status tombstones_begin(write_plan *plan, parka_error *err);
void tombstones_end(write_plan *plan);

/* Whether a tombstone belongs to the whole table, as its key does, and not to a partition. */
static inline bool tombstones_are_table_wide(const write_target *target) {
    return target->settings.index.global && target->keys.config->partition_fields.count;
}

static inline uint64_t tombstones_place(const staged_input *staged, const char *partition) {
    return staged->names_no_partition || tombstones_are_table_wide(staged->target) ? TOMBSTONE_ANY_PLACE
                                                                                   : tombstone_place_of(partition);
}

/* Gives, in `a`, the entry that decides for each of `keys`. It is zeroed for a key that has none, or whose byte in
 * `wanted` (which may be NULL) is 0. `*out` is NULL if the table has no entries at all. */
parka_status tombstones_find(const write_plan *plan, const char *partition, const col_array *keys,
                             const uint8_t *wanted, arena *a, const tombstone **out, parka_error *err);

/* Whether the tombstone stands, and beats that row of `orders`. */
bool tombstone_holds(const tombstone *entry, const col_array *orders, size_t row);

/* Where keys are per partition, a statement moves a row by deleting it in one partition and putting it in another. A
 * tombstone that held the second half back would lose the row. Marks those of `keys`, which are bound for `partition`,
 * that the write moves in this way. */
parka_status tombstones_mark_moves(const staged_input *staged, const char *partition, const keymap *keys,
                                   uint8_t *marks, parka_error *err);

/* Takes entries as tombstone_put packs them. Threads may call it together. */
parka_status tombstones_change(const write_plan *plan, span entries, parka_error *err);

/* Whether tombstones_write has to end the tombstones of the input's keys, because tagging did not. That is so for a
 * write that does not tag each key exactly once. No row of such a write can lose. */
static inline bool tombstones_end_untagged(const staged_input *staged) {
    return staged->streamed || staged->names_no_partition;
}

/* Does that for one input. A driver of tasks calls it, since it has to fetch the keys first. */
parka_status tombstones_end_keys(const write_plan *plan, const write_input *input, parka_error *err);

/* Writes the file of the write's instant, if anything changes. */
parka_status tombstones_write(write_plan *plan, parka_error *err);

/* Under the lock: PARKA_CONFLICT if another commit has changed a tombstone that bears on this write. Otherwise puts the
 * new list in the write's commit. */
parka_status tombstones_commit(write_plan *plan, const tbl_state *fresh, parka_error *err);

/* A task gets the list from its driver, and sends the changes back. */
void tombstones_pack_list(const write_plan *plan, buf *out);
parka_status tombstones_unpack_list(write_plan *plan, wire_reader *r, parka_error *err);
parka_status tombstones_pack_changes(const write_plan *plan, buf *out, parka_error *err);
parka_status tombstones_unpack_changes(write_plan *plan, wire_reader *r, parka_error *err);

/* ---- For tombstones_commit.c ---- */

/* PARKA_CONFLICT if an erasure has replaced files since the attempt began. */
parka_status tombstones_check_erasures(const write_plan *plan, parka_error *err);
/* A remote file that is replaced fails its readers. Turns that failure into a conflict, and passes on any other. */
parka_status tombstones_explain(const write_plan *plan, parka_status rc, parka_error *err);

/* Calls `use` with each batch of the keys of one of the write's inputs, and what `set` has for them. */
typedef parka_status input_tombstones_fn(const write_plan *plan, tombstone *found, size_t count, parka_error *err);
parka_status tombstones_of_input(const write_plan *plan, const tombstone_set *set, const write_input *input,
                                 input_tombstones_fn *use, parka_error *err);
/* Appends the packed changes of some shards to `out`. */
parka_status tombstones_read_changes(write_tombstones *tombstones, size_t first_shard, size_t num_shards, buf *out,
                                     parka_error *err);
