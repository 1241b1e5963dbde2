/* The steps of a write, distributed over workers. Each step has two functions. The driver's takes the place of the
 * local step in write_steps, and makes the tasks. The worker's unpacks a task, and calls the local step.
 *
 *   stage   a part of the input  ->  blocks by partition and by the hash of the key
 *   tag     a shard of a partition's keys  ->  blocks of edits by file group, and of new rows
 *   cross   a shard of the keys that were absent from their partitions  ->  whether another partition has one
 *   write   a file group's edits, or new rows  ->  files
 *
 * Where `tag` or `cross` has several shards for the same file groups, their keys are exchanged first
 * (task/key_exchange.h). */
#pragma once

#include "task/driver.h"
#include "task/worker.h"
#include "write/steps.h"

/* For a write whose options have an executor. The functions that follow are its members. */
extern const write_steps dist_write_steps;

/* `declared` has the parts' schema and no rows, and outlives the job. */
parka_status dist_intake(write_job *job, col_source *declared, parka_error *err);
/* Stages the parts again, all into one input, and sets KEY_SCOPE_TABLE. */
parka_status dist_mix_inputs(write_job *job, parka_error *err);
worker_fn dist_stage_task;

parka_status dist_tag(write_job *job, parka_error *err);
worker_fn dist_tag_task;

absent_find_fn dist_absent_find;
worker_fn dist_absent_task;

/* Adds to the commit the count of the rows in the slices that it replaces. */
parka_status dist_count_replaced(write_job *job, const view_slice *slices, size_t count, parka_error *err);
worker_fn dist_count_task;

parka_status dist_apply(write_job *job, parka_error *err);
worker_fn dist_write_task;

/* The least power of two of shards that makes each at most `shard_bytes`. */
static inline uint32_t dist_shards(uint64_t bytes, uint64_t shard_bytes) {
    uint32_t shards = 1;
    while (shards < SHUFFLE_MOST_SHARDS && bytes / shards > shard_bytes) shards *= 2;
    return shards;
}
