/* A lease is a file, such as the lock or a heartbeat, that counts only while its owner keeps renewing it. This
 * renews one from a thread of its own. */
#pragma once

#include "table/env.h"

#define LEASE_RENEW_EVERY_MS 5000

typedef struct {
    int64_t renew_every_ms;
    int64_t lapses_after_ms; /* After such a gap, every later renewal is PARKA_CONFLICT. 0 allows any gap. */
} lease_terms;

/* Wraps `inner`, which was acquired no earlier than `acquired_ms`, in a lease that renews itself and owns it. After
 * a failure `inner` is still the caller's. */
parka_status lease_keep(const tbl_env *env, store_lease *inner, int64_t acquired_ms, lease_terms terms,
                        store_lease **out, parka_error *err);
/* Checks that a lease from lease_keep is still good. It renews the lease only if the thread has fallen behind, so it
 * usually makes no call to storage. */
parka_status lease_confirm(store_lease *lease, parka_error *err);
