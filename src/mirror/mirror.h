/* A mirror keeps a Hudi table equal to each table of a PostgreSQL database. This is what all its parts share.
 *
 * It works in rounds (run.h). A round ends between two source transactions, and makes one commit in each table that
 * changed:
 *
 *   receive.h    sorts the stream's changes by table, where they wait undecoded (pending.h)
 *   review.h     compares the catalog with each table's definition, and keeps the publication in step
 *   apply.h      decodes a table's changes, and commits them with its new position
 *   state.h      stores how far all have come; only then is the server told
 *
 * Whenever changes cannot be applied with certainty, they are dropped, and the table is copied again under a later
 * snapshot (load.h). That is always right, so every doubt ends there. */
#pragma once

#include "mirror/state.h"

typedef struct receiver receiver;

typedef struct {
    parka_mirror_options options;
    parka_open_options open_options;
    pg_server server;
    arena a;
    parka_table *home;   /* On MIRROR_FOLDER. All tables share its memory limit and its threads. */
    const char *lake;    /* Absolute. */
    const char *command; /* "parka mirror URI LAKE", for advice. It has no password. */
    store_lease *lock;   /* NULL unless this process may write the lake. */
    retry_policy retry;
    uint64_t num_commits, num_records;
    bool is_stopping;

    /* These last for one session, which ends when a connection is lost. */
    mirror_state state;
    pg_connection control; /* For the catalog, and all other questions. */
    pg_catalog catalog;
    bool review_is_due; /* Even if the catalog is unchanged. */
    receiver *receiver; /* NULL while the stream is closed. */
    spill_area spill;   /* Of the pending changes. */
    uint64_t uses;      /* Counts the uses of tables' handles. */
} mirror;

/* Touches no file, and does not connect. The caller closes `out`, which must not move, even after a failure. The
 * arguments must outlive it. */
parka_status mirror_open(const char *source, const char *lake, const parka_open_options *open_options,
                         const parka_mirror_options *options, mirror *out, parka_error *err);
void mirror_close(mirror *m);
/* A handle on a lake's MIRROR_FOLDER. */
parka_status mirror_open_home(const char *lake, const parka_open_options *open_options, parka_table **out,
                              parka_error *err);

/* Takes the lake's lock. PARKA_CONFLICT if another process keeps it for `wait_ms`. */
parka_status mirror_lock(mirror *m, uint64_t wait_ms, parka_error *err);
void mirror_unlock(mirror *m);
/* Drops all that belongs to a session. */
void mirror_end_session(mirror *m);

static inline mem_pool *mirror_mem(const mirror *m) { return m->home->env.mem; }
static inline uint64_t mirror_random(const mirror *m) { return m->home->env.clock->random(m->home->env.clock); }
static inline parka_status mirror_save(mirror *m, parka_error *err) {
    return mirror_state_save(&m->home->env, &m->state, err);
}

/* False once the user wants the mirror to stop. */
bool mirror_proceeds(void *m);
/* Sleeps, and gives PARKA_CANCELLED if the user wants to stop. */
parka_status mirror_nap(mirror *m, parka_error *err);
void mirror_notice(const mirror *m, const char *format, ...) PRINTF_LIKE(2);

/* ---- A table's changes of phase. Each tells the user, unless that would repeat the last. ---- */

void table_enter_phase(mirror *m, mirror_table *table, table_phase phase, const char *reason);
/* The table will be copied again, and its pending changes count only for its changelog. A dropped table stays as it
 * is. */
void table_copy_again(mirror *m, mirror_table *table, const char *format, ...) PRINTF_LIKE(3);
/* The same for a column whose type cannot hold one of its values, and for a key that Hudi refused. */
parka_status table_keep_as_text(mirror *m, mirror_table *table, size_t column, parka_error *err);
bool table_drops_key_after(mirror *m, mirror_table *table, const parka_error *failure);
/* Adds the command that mends it to the reason. */
void table_stop(mirror *m, mirror_table *table, const char *format, ...) PRINTF_LIKE(3);
/* Takes the failure of work on one table. One that lies in the table stops it and gives PARKA_OK, so that the others go
 * on. Any other is given back. */
parka_status table_bear_failure(mirror *m, mirror_table *table, parka_status rc, parka_error *err);

static inline bool table_takes_changes(const mirror_table *table) {
    return table->definition &&
           (table->phase == TABLE_MIRRORED || (table->phase == TABLE_DROPPED && table->dropped_at));
}

/* The job that takes the table's metrics, or NULL. */
parka_job *table_job(mirror *m, mirror_table *table);
