/* Writing under the bucket index: the check of a table against its bucket count, and the routing of new rows. */
#pragma once

#include "write/write_plan.h"

/* Refuses to write a bucket table as any other, or by a count or hash fields that its stored keys contradict. */
parka_status buckets_check(staged_input *staged, parka_error *err);

/* Splits the partition's new rows into its `buckets`, and gives them to the groups that are there. */
parka_status buckets_scatter(const staged_input *staged, write_partition *partition, parka_error *err);

/* The steps of that: a bucket at the head of the partition's list, and the rows of a bucket that has a group. */
parka_status buckets_open(const staged_input *staged, write_partition *partition, uint32_t number, spool **out,
                          parka_error *err);
void buckets_give(const write_target *target, write_group *group, const spool *rows);
