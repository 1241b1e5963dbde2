/* Partition folders. Spark reads one as empty unless it has a metadata file, and does not look inside one that has. */
#pragma once

#include "table/env.h"

/* Gives the key of the metadata file in `made` if this call made it, and else NULL. Call it under the lock. */
parka_status folder_announce(const tbl_env *env, const char *partition, const char *instant, arena *a,
                             const char **made, parka_error *err);

/* Removes the folders that lead to `key`, from the innermost, as far as they are empty. */
void folder_prune_above(store *s, const char *key);
