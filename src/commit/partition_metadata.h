/* Partition folders. Spark reads one as empty unless it has a metadata file, and does not look inside one that has. */
#pragma once

#include "table/env.h"
#include "table/timeline/commit.h"

/* Gives a metadata file to each partition of the commit, whose stats are sorted. `made` has a slot for each stat, and
 * gets the keys of the files that this call made. Call it under the lock, so that a failed write can take those back
 * without hiding another writer's partition. */
parka_status partition_metadata_write(const tbl_env *env, const tl_commit *commit, const char *instant, arena *a,
                                      const char **made, parka_error *err);

/* Removes the folders that lead to `key`, from the innermost, as far as they are empty. */
void partition_prune_above(store *s, const char *key);
