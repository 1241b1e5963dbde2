/* The table's lock: the file of Hudi's FileSystemBasedLockProvider, or on S3 that of its StorageBasedLockProvider. */
#pragma once

#include "table/env.h"

typedef struct {
    uint64_t wait_ms;
    parka_progress_fn *progress; /* Unless NULL, it may cancel the wait. */
    void *progress_data;
} tbl_patience;

/* PARKA_CONFLICT if it is not free in time. */
parka_status tbl_lock(const tbl_env *env, tbl_patience patience, store_claim **out, parka_error *err);
