/* Whether a write or a service that failed tries again, and how it gets ahead of the writers that keep beating it.
 *
 * An attempt that keeps losing must still finish. A short one holds the lock throughout. A long one would make others
 * fail on the lock's time-out, so it takes a turn (commit/turn.h) instead. */
#pragma once

#include "commit/turn.h"

/* How an attempt ended, as far as that bears on making another. */
typedef enum {
    ATTEMPT_FINAL,                   /* It committed, or another attempt would not help. */
    ATTEMPT_LOST_RACE,               /* Another commit came first, or the files that it read are gone. */
    ATTEMPT_LOST_TO_SCHEMA_CHANGE,   /* The same, and that commit changed the columns. */
    ATTEMPT_BLOCKED_BY_LIVE_SERVICE, /* A clustering or restore that has a heartbeat will finish, or be recovered. */
    ATTEMPT_BLOCKED_BY_IDLE_PLAN,    /* A clustering or restore that nobody is running. */
    ATTEMPT_SCHEMA_CHANGED,          /* The rows were staged for other columns than the table has now. */
} attempt_outcome;

/* Start as {.max_conflicts}. */
typedef struct {
    uint64_t max_conflicts;
    uint64_t conflicts; /* Since the last wait for a service. */
    uint64_t pauses;
    tl_time idle_plan; /* The plan that blocked the last attempt, or empty. */
} retry_policy;

/* Counts the attempt. `idle_plan` is the instant for ATTEMPT_BLOCKED_BY_IDLE_PLAN, and may else be NULL. */
bool retry_allowed(retry_policy *policy, attempt_outcome outcome, const char *idle_plan);
/* Waits a random while, longer each time. */
void retry_back_off(retry_policy *policy, const tbl_env *env);

/* Whether the next attempt should hold the lock throughout. The last one took `took_ms`. */
bool retry_needs_lock(const retry_policy *policy, int64_t took_ms);
/* Takes or renews a turn if the next attempt needs one. A short attempt that `can_lock` needs none. */
parka_status retry_claim_turn(const retry_policy *policy, const tbl_env *env, int64_t took_ms, bool can_lock,
                              write_turn *turn, parka_error *err);
