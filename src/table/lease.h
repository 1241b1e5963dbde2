/* Keeps a lock or a heartbeat from running out, by renewing it from a thread of its own. */
#pragma once

#include "table/env.h"

#define LEASE_RENEW_EVERY_MS 5000

typedef struct {
    int64_t renew_every_ms;
    int64_t lapses_after_ms; /* After such a gap, every later renewal is PARKA_CONFLICT. 0 allows any gap. */
} lease_terms;

/* Takes over `inner`, which was made no earlier than `acquired_ms`, and gives one that stands for it. After a failure
 * `inner` is still the caller's. */
parka_status lease_keep(const tbl_env *env, store_lease *inner, int64_t acquired_ms, lease_terms terms,
                        store_lease **out, parka_error *err);
/* As the renewal of a lease that lease_keep gave, but with no call to storage unless the thread has fallen behind. */
parka_status lease_confirm(store_lease *lease, parka_error *err);
