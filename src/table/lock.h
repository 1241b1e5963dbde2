/* The table's lock: the file of Hudi's FileSystemBasedLockProvider, or on S3 that of its StorageBasedLockProvider. */
#pragma once

#include "table/env.h"
#include "table/timeline/time/instant_time.h"
#include "util/progress.h"

/* See commit/turn.h. Start as {0}. */
typedef struct {
    tl_time name; /* Empty if there is none. */
    int64_t taken_ms;
    store_lease *beat; /* NULL if it is only borrowed. */
} write_turn;

#define LOCK_FILE ".hoodie/lock"
/* Under the default wait, so that the first write after a crash on another machine succeeds. */
#define LOCK_LEASE_MS 45000

typedef struct {
    uint64_t wait_ms;
    parka_progress_fn *progress; /* Unless NULL, it may cancel the wait. */
    void *progress_data;
} wait_policy;

static inline progress_meter wait_policy_progress(const wait_policy *policy, const char *cancelled_message) {
    return progress_start(policy->progress, policy->progress_data, "committing", cancelled_message);
}

/* PARKA_CONFLICT if it is not free in time. The calling thread is the one to use and release it. */
parka_status tbl_lock(const tbl_env *env, wait_policy policy, store_lease **out, parka_error *err);
