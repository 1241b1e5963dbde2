#include "commit/retry.h"

#include <assert.h>
#include <stdio.h>

#define CONFLICTS_BEFORE_LOCKING 3
#define LONGEST_LOCKED_ATTEMPT_MS 5000
#define FIRST_PAUSE_US UINT64_C(2000)
#define MOST_DOUBLINGS 8

bool retry_allowed(retry_policy *policy, attempt_outcome outcome, const char *idle_plan) {
    tl_time idle_before = policy->idle_plan;
    policy->idle_plan = (tl_time){0};

    switch (outcome) {
    case ATTEMPT_LOST_RACE:
    case ATTEMPT_LOST_TO_SCHEMA_CHANGE: return ++policy->conflicts <= policy->max_conflicts;
    case ATTEMPT_BLOCKED_BY_LIVE_SERVICE: /* It will end, so waiting uses up no retry. */
        policy->conflicts = 0;
        return true;
    case ATTEMPT_BLOCKED_BY_IDLE_PLAN: /* Look once more, in case it finished just now. */
        assert(idle_plan && *idle_plan);
        (void)snprintf(policy->idle_plan.text, sizeof policy->idle_plan.text, "%s", idle_plan);
        return ++policy->conflicts <= policy->max_conflicts && strcmp(idle_before.text, idle_plan) != 0;
    case ATTEMPT_SCHEMA_CHANGED: /* The same rows would fail again. The caller may stage them anew. */
    case ATTEMPT_FINAL: return false;
    }
    return false;
}

void retry_back_off(retry_policy *policy, const tbl_env *env) {
    uint64_t most_us = FIRST_PAUSE_US << MIN(policy->pauses, MOST_DOUBLINGS);
    policy->pauses++;
    env->clock->sleep_us(env->clock, (int64_t)(env->clock->random(env->clock) % most_us));
}

bool retry_needs_lock(const retry_policy *policy, int64_t took_ms) {
    return policy->conflicts >= CONFLICTS_BEFORE_LOCKING && took_ms < LONGEST_LOCKED_ATTEMPT_MS;
}

parka_status retry_claim_turn(const retry_policy *policy, const tbl_env *env, int64_t took_ms, bool can_lock,
                              write_turn *turn, parka_error *err) {
    bool has_turn = turn->beat != NULL;
    bool lost_long_attempt = policy->conflicts && took_ms >= LONGEST_LOCKED_ATTEMPT_MS;
    bool keeps_losing = !can_lock && policy->conflicts >= CONFLICTS_BEFORE_LOCKING;
    return has_turn || lost_long_attempt || keeps_losing ? turn_take(env, took_ms, turn, err) : PARKA_OK;
}
