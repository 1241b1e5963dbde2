/* What every operation on a table works with. The handle owns it. */
#pragma once

#include "store/store.h"
#include "util/clock.h"
#include "util/pool.h"

struct tbl_state;

typedef struct {
    mem_pool *mem;
    thread_pool *pool;
    store *store;
    util_clock *clock;
    const char *spill_folder;                      /* The handle's option, for queries; NULL for TMPDIR. */
    _Atomic(struct tbl_state *) *metadata_commits; /* Those of the metadata table that were read last, or NULL. */
} tbl_env;
