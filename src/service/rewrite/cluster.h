/* Clustering moves the rows of some file groups of a partition, with their commit times, into fewer new ones. */
#pragma once

#include "service/run.h"

/* Moves those of one partition's `slices` that are worth merging to the front, and returns how many they are. With
 * `only_due`, none is until enough small ones of a similar size have gathered. */
size_t cluster_choose(const tbl_settings *settings, slice_list slices, bool only_due);

service_fn cluster_groups;
/* The same, but it rewrites, each by itself, the file groups whose slice began before `instant`. Buckets are left. */
parka_status cluster_older_than(service_run *run, tbl_state *state, locked_table *locked, const char *instant,
                                bool *out_has_work, parka_error *err);
/* Writes the files of work that has been planned. */
parka_status cluster_rewrite(write_target *target, const service_work *work, parka_error *err);

/* The body of a clustering's requested file. NULL when out of memory. */
json_t *cluster_plan(const service_run *run, const slice_list *bins, size_t num_bins);
