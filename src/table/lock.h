/* The table's lock: the file of Hudi's FileSystemBasedLockProvider, or on S3 that of its StorageBasedLockProvider. */
#pragma once

#include "table/env.h"
#include "table/timeline/time/instant_time.h"
#include "util/progress.h"

/* A long write's claim that parka's other writes wait for it (commit/turn.h). Start as {0}. */
typedef struct {
    tl_time name; /* Empty if there is none. */
    int64_t taken_ms;
    store_lease *beat; /* Its heartbeat; NULL if the turn is only borrowed. */
} write_turn;

#define LOCK_FILE ".hoodie/lock"
/* How long the lock outlives its last renewal. That is less than the default wait for the lock, so the first write
 * after a crash on another machine succeeds. */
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
