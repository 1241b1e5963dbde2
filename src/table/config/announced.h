/* A change of properties that takes effect with a commit, as the constraints of CREATE OR REPLACE do.
 *
 * The two cannot be stored in one step. So the change is first announced in hoodie.properties, under the commit's lock,
 * and every state works out from the timeline whether it counts. Whoever takes the lock next stores the outcome.
 *
 *    parka.announced.at          the commit's instant
 *    parka.announced.set.<key>   the new value
 *    parka.announced.unset.<key> true */
#pragma once

#include "table/state.h"

/* The caller holds the lock. `stored` is what config_load gave under it. Writes nothing if `next` is the same. */
parka_status announced_store(const tbl_env *env, const properties *stored, const properties *next, const char *instant,
                             parka_error *err);
/* Makes the change in the properties of a state that is being loaded, if its commit is there. */
parka_status announced_follow(tbl_state *state, parka_error *err);
/* Stores the outcome, unless the commit is still pending. `state` was loaded under the lock. */
parka_status announced_settle(const tbl_state *state, parka_error *err);
