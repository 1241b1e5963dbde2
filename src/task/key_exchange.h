/* Brings the stored keys to the tasks that look for them, so that a write with many shards of keys still reads each
 * file slice once. It takes up to two rounds:
 *
 *   summarize   a shard of the wanted keys  ->  a bloom filter of them, and the least and the greatest
 *   scatter     some file slices            ->  blocks, by shard, of the stored keys that the summaries allow
 *
 * Summaries only save work. They are left out where the slices are small beside the input. */
#pragma once

#include "task/driver.h"
#include "task/worker.h"

#define DIST_KEY_SHARE 16 /* Reading a file's keys takes about its bytes over this. */

typedef struct {
    const spool *wanted; /* Remote. Staged rows, or with `has_only_keys` key rows. */
    bool has_only_keys;
    uint32_t shards;
    const tbl_state *state; /* Of the slices. */
    size_t num_slices;
    const view_slice *slices;

    /* The results. */
    spool stored;                   /* Remote, with rows as in write/tag/stored_keys.h. The caller clears it. */
    write_file_group **file_groups; /* NULL, or one for each slice, whose `row_group_ends` are filled. */
} key_exchange;

parka_status key_exchange_run(write_job *job, key_exchange *exchanges, size_t count, parka_error *err);
worker_fn dist_summarize_task, dist_scatter_task;

/* Adds to a task where a shard's stored keys are. `exchange` is NULL if the task has to probe the slices itself. */
void key_exchange_pack(const key_exchange *exchange, uint32_t shard, buf *out);
/* Reads that, and fetches the keys into `into`, a zeroed spool that the caller clears. `*out` is `into` or NULL. */
parka_status key_exchange_load(task_worker *worker, spool *into, const spool **out, parka_error *err);

void key_exchange_pack_ends(const row_group_bounds *row_group_ends, buf *out);
/* `row_group_ends` may be NULL. */
parka_status key_exchange_unpack_ends(wire_reader *r, row_group_bounds *row_group_ends, parka_error *err);
