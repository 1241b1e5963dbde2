/* Writing under the bucket index: the check of a table against its bucket count, and the routing of new rows. */
#pragma once

#include "write/job.h"

/* Refuses to write a bucket table as any other, or by a count or hash fields that its stored keys contradict. */
parka_status buckets_check(write_job *job, parka_error *err);

/* Splits the partition's new rows into its `buckets`, and gives them to the groups that are there. */
parka_status buckets_scatter(write_job *job, write_partition *partition, parka_error *err);

/* The steps of that: a bucket at the head of the partition's list, and the rows of a bucket that has a group. */
parka_status buckets_open(write_job *job, write_partition *partition, uint32_t number, spool **out, parka_error *err);
void buckets_give(const write_job *job, write_group *group, const spool *rows);
