/* Instants from the future, which a writer whose clock was ahead has left. A new instant must be later than all others
 * and not ahead of the clock, so no write can follow them until their time has come. */
#pragma once

#include "table/state.h"

#define LONGEST_CLOCK_WAIT_MS 5000 /* How far ahead an instant may be for a write to wait for it. */

/* The time after which an instant is so far ahead that it has to be repaired. */
tl_time future_horizon(const tbl_state *state);

static inline bool future_has(const tl_time *horizon, const tl_instant *instant) {
    return strcmp(text_or(instant->completed, ""), horizon->text) > 0 || strcmp(instant->requested, horizon->text) > 0;
}
