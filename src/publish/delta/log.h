/* The folder of Delta's log: the names of its files, and their removal. Version N is the commit `N.json`, with N in 20
 * digits. To read it takes a checkpoint of N or earlier and the commits since, or else every commit from 0. */
#pragma once

#include "table/env.h"

#define DELTA_LOG_FOLDER "_delta_log"
#define DELTA_COMMIT_SUFFIX ".json"
#define DELTA_CHECKPOINT_SUFFIX ".checkpoint.parquet"
#define DELTA_LAST_CHECKPOINT DELTA_LOG_FOLDER "/_last_checkpoint"

/* NULL when out of memory. */
const char *delta_log_key(arena *a, uint64_t version, const char *suffix);

/* Removes the commits and checkpoints that only versions before `oldest_version` need. It lists the whole log. */
parka_status delta_log_trim(const tbl_env *env, uint64_t oldest_version, parka_error *err);
/* Removes the log and the deletion vectors. PARKA_BAD_INPUT, with nothing removed, if the log is not parka's. */
parka_status delta_log_drop(const tbl_env *env, parka_error *err);
