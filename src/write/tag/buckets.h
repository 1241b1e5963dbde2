/* What a write does under a bucket index (index/bucket.h): it checks that the table's files agree with the bucket
 * count, and sorts the new rows into buckets. */
#pragma once

#include "write/write_plan.h"

/* Refuses to write a bucket table as any other, or by a count or hash fields that its stored keys contradict. */
parka_status buckets_check(staged_input *staged, parka_error *err);

/* Splits the partition's new rows into its `buckets`, and gives them to the file groups that are there. */
parka_status buckets_scatter(const staged_input *staged, write_partition *partition, parka_error *err);

/* The first step of buckets_scatter: adds a bucket at the head of the partition's list, and gives its spool. */
parka_status buckets_open(const staged_input *staged, write_partition *partition, uint32_t number, spool **out,
                          parka_error *err);
/* The second step: makes `rows` the new rows of a bucket's file group. */
void buckets_give(const write_target *target, write_file_group *file_group, const spool *rows);
