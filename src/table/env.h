/* What every operation on a table works with. The handle owns it. */
#pragma once

#include "store/store.h"
#include "util/clock.h"
#include "util/pool.h"

typedef struct {
    mem_pool *mem;
    thread_pool *pool;
    store *store;
    util_clock *clock;
} tbl_env;
