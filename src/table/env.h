/* The services that every operation on a table works with. The table's handle owns them, and tests replace them to
 * inject faults. */
#pragma once

#include "store/store.h"
#include "util/clock.h"
#include "util/pool.h"

struct file_cache;
struct tbl_state;

typedef struct {
    mem_pool *mem;
    thread_pool *pool;
    store *store;
    util_clock *clock;
    struct file_cache *files; /* What searches for keys have learned of data files (table/file_cache.h). */
    const char *spill_folder; /* The handle's option, for queries; NULL for TMPDIR. */
    _Atomic(struct tbl_state *)
        *metadata_commits; /* The metadata table's last state, whose commits the next one shares. */
} tbl_env;
