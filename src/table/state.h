/* The table's handle, and its states. A state is one reading of the table's properties and timeline. It never
 * changes, and an operation keeps one from start to end, so that all its steps see the same table. */
#pragma once

#include <pthread.h>

#include "table/lock.h"
#include "table/timeline/timeline.h"

/* How far a writer's clock was ahead of UTC at one moment. */
typedef struct {
    bool found;
    int64_t epoch_ms;
    int32_t offset_s;
} seen_offset;

/* The option parka.key.cache. */
typedef enum { KEY_CACHING_AUTO, KEY_CACHING_ALWAYS, KEY_CACHING_NEVER } key_caching;

typedef struct tbl_state {
    atomic_size_t references;
    const tbl_env *env;
    arena a;
    tbl_config config;
    tl_timeline timeline;
    bool is_task_state;                        /* A worker's part of its driver's state. The commits name no files. */
    bool ignores_metadata, ignores_statistics; /* The handle's options keep queries from the metadata table. */
    bool lacks_partition_columns;              /* In a worker: the value that the driver's schema had. */
    bool takes_turns;                          /* The handle's options say that no other engine writes meanwhile. */
    bool is_kept_open;                         /* As its handle is. */
    key_caching key_caching;
    /* What table/timeline/time/writer_zone.h knows of a timeline in local time. */
    const char *given_zone; /* By the handle's options, or NULL. */
    bool has_stored_zone;
    const time_zone *stored_zone; /* NULL unless it fits `newest_offset`. */
    seen_offset newest_offset;
    /* What was fetched ahead from a remote store, and is otherwise zero. */
    span view_cache;
    bool lacks_schema_history;
    struct tbl_state *base; /* The state that tbl_state_extend made this one from, or NULL. */
} tbl_state;

/* Adds a reference, for tbl_state_release to drop. Only the count changes, so the state may be const. */
static inline tbl_state *tbl_state_retain(const tbl_state *state) {
    ((tbl_state *)state)->references++;
    return (tbl_state *)state;
}
void tbl_state_release(tbl_state *state); /* Accepts NULL. */

/* A handle: the environment, the user's options, and the last state, whose commits the next one shares. */
struct parka_table {
    atomic_size_t references;
    tbl_env env;
    parka_table *lender; /* The handle whose allocator and threads this one uses, or NULL. */
    arena a;
    properties options;
    store_options storage_options; /* For input files on S3. They may be secret. */
    bool is_kept_open;             /* The user holds it, and is likely to use it again. */
    bool redefines;                /* Its write is a CREATE OR REPLACE; see write/redefine.h. */
    pthread_mutex_t lock;          /* Guards `latest`, `turn` and `turn_taker`. It is not the table's lock. */
    tbl_state *latest;
    write_turn turn;
    pthread_t turn_taker;
    _Atomic(tbl_state *) metadata_commits;
    atomic_bool has_chosen_views;            /* Its option parka.publish has had its effect, or was overruled. */
    atomic_int_least64_t looked_to_clean_ms; /* When a clean last found nothing to do. */
    atomic_bool has_told_of_rewrites;        /* See health/rewrites.h. */
};

/* Makes a handle, without touching any file. */
parka_status tbl_handle_new(const char *uri, const parka_open_options *options, parka_table **out, parka_error *err);
/* The same, but it shares the memory limit and the threads of `lender`, as a process that writes many tables needs. */
parka_status tbl_handle_new_beside(parka_table *lender, const char *uri, const parka_open_options *options,
                                   parka_table **out, parka_error *err);
parka_table *tbl_handle_retain(parka_table *table);
void tbl_handle_release(parka_table *table); /* Accepts NULL. */

/* Calls `use` with the table as it is now, and again with a newer state for as long as that gives PARKA_CONFLICT. */
typedef parka_status tbl_state_fn(void *context, tbl_state *state, parka_error *err);
parka_status tbl_with_state(parka_table *table, bool archive, tbl_state_fn *use, void *context, parka_error *err);

/* The timeline of `known`, which may be NULL, if a state with this config can share its commits; else NULL. */
static inline const tl_timeline *tbl_known_timeline(const tbl_state *known, const tbl_config *config) {
    return known && known->config.timeline_layout == config->timeline_layout ? &known->timeline : NULL;
}

/* The state that was read last, for the caller to release, or NULL. */
tbl_state *tbl_state_latest(parka_table *table);

/* Reads the table as it is now. Queries of the past need the `archive`. The state must not outlive the handle. */
parka_status tbl_state_load(parka_table *table, bool archive, tbl_state **out, parka_error *err);

/* The same for a caller that holds the lock. PARKA_CONFLICT if the table is being dropped or replaced. */
parka_status tbl_state_load_locked(parka_table *table, bool archive, tbl_state **out, parka_error *err);

/* The same reading of the table, with the archived instants from the requested time `from` on. `view_cache` is the
 * cache that was made when that instant was the oldest active one. If `from` is "", the state gets the whole archive
 * and needs no cache. */
parka_status tbl_state_extend(const tbl_state *state, const char *from, span view_cache, tbl_state **out,
                              parka_error *err);
