/* Clustering moves the rows of some file groups of a partition, with their commit times, into fewer new ones. */
#pragma once

#include "task/service.h"

/* Moves to the front those of one partition's `slices` that are worth merging, and gives how many. With `only_due`,
 * that is none until enough small ones of a like size have gathered. */
size_t cluster_choose(const tbl_settings *settings, slice_list slices, bool only_due);

service_fn cluster_groups;
worker_fn cluster_task;
