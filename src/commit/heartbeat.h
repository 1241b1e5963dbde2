/* A heartbeat is a file under .hoodie/.heartbeat, named for an instant, that a thread of the instant's writer renews.
 * Other writers look at it to tell a write that is still running from one whose process died and that needs rolling
 * back. Turns (commit/turn.h) and the drivers of tasks use heartbeats too, under longer names. */
#pragma once

#include "table/env.h"

#define HEARTBEAT_FOLDER ".hoodie/.heartbeat"

typedef store_lease heartbeat;

/* PARKA_EXISTS if the instant has one that has not stopped. */
parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err);
/* PARKA_CONFLICT if it ever lapsed, since another writer may then have begun to roll the instant back. */
parka_status heartbeat_check(heartbeat *h, parka_error *err);
/* Stops renewing, and removes the file. With `as_dead` the file stays, so that recovery finds the instant. Accepts
 * NULL. */
void heartbeat_stop(heartbeat *h, bool as_dead);

typedef enum {
    HEARTBEAT_NONE, /* No heartbeat: a plan that waits, or a writer such as Spark by default, which may be alive. */
    HEARTBEAT_ALIVE,
    HEARTBEAT_EXPIRED, /* Another engine's, and too old. */
    HEARTBEAT_DEAD,    /* Of a parka process that has ended, or whose lease has. */
} heartbeat_state;

static inline bool heartbeat_has_stopped(heartbeat_state liveness) { return liveness >= HEARTBEAT_EXPIRED; }

parka_status heartbeat_examine(const tbl_env *env, const char *instant, heartbeat_state *out, parka_error *err);
/* Whether the heartbeat is alive and is not known to be parka's, which means that another engine is writing. */
parka_status heartbeat_beats_elsewhere(const tbl_env *env, const char *instant, bool *out, parka_error *err);
parka_status heartbeat_remove(const tbl_env *env, const char *instant, parka_error *err);
