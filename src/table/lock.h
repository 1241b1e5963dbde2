/* The table's lock, which is the file that Hudi's FileSystemBasedLockProvider uses. */
#pragma once

#include "table/env.h"

/* PARKA_CONFLICT if it is not free within `wait_ms`. */
parka_status tbl_lock(const tbl_env *env, uint64_t wait_ms, store_claim **out, parka_error *err);
