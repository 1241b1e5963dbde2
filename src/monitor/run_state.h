/* Lets another process see whether a named writer of a table is running, and how its last run ended. Each name has up
 * to two files in RUN_STATE_FOLDER:
 *
 *   <hash of the name>.running   a lease, which a run holds. One whose owner is dead shows that the run was killed.
 *   <hash of the name>.stopped   {"time": epoch milliseconds, "cause": text}, left by a run that an error ended
 *
 * They only inform: no writer waits for them, and a failure to write them fails nothing. Two processes may run under
 * one name, and the one that has the lease then speaks for both. */
#pragma once

#include "table/env.h"

#define RUN_STATE_FOLDER ".hoodie/.aux/parka-runs"

/* Start as {0}. */
typedef struct {
    store_lease *lease;
    int64_t due_ms; /* By clock_steady_ms. */
} run_marker;

/* Shows the run as running, if the table exists. It works only every few seconds, so call it often. */
void run_marker_keep(run_marker *marker, const tbl_env *env, const char *name);
/* `cause` is NULL if the run ended as it was asked to. It is stored in the table, where no erasure looks for it, so it
 * must not quote a row. */
void run_marker_end(run_marker *marker, const tbl_env *env, const char *name, const char *cause);
/* Ends the run, and says nothing of how. */
void run_marker_release(run_marker *marker);

typedef struct {
    enum { RUN_IDLE, RUN_RUNNING, RUN_STOPPED, RUN_KILLED } kind;
    int64_t stopped_ms; /* Since 1970, or 0 if it is unknown. */
    const char *cause;  /* Of RUN_STOPPED. */
} run_state;

parka_status run_state_read(const tbl_env *env, const char *name, arena *a, run_state *out, parka_error *err);
