/* Tells other writers that an instant's writer is alive, from a thread of its own. */
#pragma once

#include "table/env.h"

#define HEARTBEAT_FOLDER ".hoodie/.heartbeat"

typedef store_lease heartbeat;

/* PARKA_EXISTS if the instant has one that has not stopped. */
parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err);
/* PARKA_CONFLICT if it ever lapsed, since another writer may then have begun to roll the instant back. */
parka_status heartbeat_check(heartbeat *h, parka_error *err);
/* With `as_dead` the file stays, for recovery to find. Accepts NULL. */
void heartbeat_stop(heartbeat *h, bool as_dead);

typedef enum {
    HEARTBEAT_NONE, /* No heartbeat: a plan that waits, or a writer such as Spark by default, which may be alive. */
    HEARTBEAT_ALIVE,
    HEARTBEAT_EXPIRED, /* Another engine's, and too old. */
    HEARTBEAT_DEAD,    /* Of a parka process that has ended, or whose lease has. */
} heartbeat_state;

static inline bool heartbeat_has_stopped(heartbeat_state liveness) { return liveness >= HEARTBEAT_EXPIRED; }

parka_status heartbeat_examine(const tbl_env *env, const char *instant, heartbeat_state *out, parka_error *err);
/* Whether it is alive, and is not known to be parka's. */
parka_status heartbeat_beats_elsewhere(const tbl_env *env, const char *instant, bool *out, parka_error *err);
parka_status heartbeat_remove(const tbl_env *env, const char *instant, parka_error *err);
