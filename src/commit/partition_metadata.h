/* Each partition's folder has a file .hoodie_partition_metadata. Spark takes a folder without that file for empty, and
 * does not look for further partitions inside a folder that has it. */
#pragma once

#include "table/env.h"
#include "table/timeline/commit.h"

/* Gives a metadata file to each partition of the commit that lacks one. The commit's stats are sorted. `made` has a
 * slot for each stat, and gets the keys of the files that this call made. The caller holds the lock, so that if the
 * commit fails it can remove those files without hiding another writer's partition. If it has lost the lock, the store
 * refuses that. */
parka_status partition_metadata_write(const tbl_env *env, const tl_commit *commit, const char *instant, arena *a,
                                      const char **made, parka_error *err);

/* Removes the folders that lead to `key`, from the innermost, as far as they are empty. */
void partition_prune_above(store *s, const char *key);
