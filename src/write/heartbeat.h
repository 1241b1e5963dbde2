/* Tells other writers that an instant's writer is alive, from a thread of its own. */
#pragma once

#include "table/env.h"

typedef struct heartbeat heartbeat;

parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err);
/* PARKA_CONFLICT if it ever lapsed, since another writer may then have begun to roll the instant back. */
parka_status heartbeat_check(heartbeat *h, parka_error *err);
void heartbeat_stop(heartbeat *h); /* Accepts NULL. */
