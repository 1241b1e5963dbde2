#include "table/timeline/time/future.h"

#define WORTH_WAITING_MS 60000
#define BETWEEN_ZONES_MS (INT64_C(26) * 3600000)

/* Where instants are in local time, one that seems some hours ahead may only be from a zone further east. */
tl_time future_horizon(const tbl_state *state) {
    util_clock *clock = state->env->clock;
    int64_t ahead_ms = WORTH_WAITING_MS + (state->config.utc ? 0 : BETWEEN_ZONES_MS);
    return tl_time_of_epoch(clock->now_ms(clock) + ahead_ms, state->config.zone);
}
