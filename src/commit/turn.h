/* A turn lets a write finish that keeps losing to faster ones, and that takes too long to hold the lock throughout.
 *
 * While a turn lasts, parka's other writes wait before they start an attempt. That wait has no time-out, and leaves the
 * lock free for services and other engines. A turn is a heartbeat with a name of 22 digits: the time at which it was
 * first taken, in UTC, and then for how many seconds from that time it is valid. So it ends with its process, a writer
 * that hangs holds nobody up for good, and of two turns the earlier goes first. */
#pragma once

#include "commit/heartbeat.h"
#include "table/state.h"

/* Takes a turn, or makes it last longer, for an attempt like the last, which took `attempt_ms`. */
parka_status turn_take(const tbl_env *env, int64_t attempt_ms, write_turn *turn, parka_error *err);
void turn_end(write_turn *turn);

/* A table handle can keep one turn, for a caller that retries by itself, as SQL does. The turn belongs to the thread
 * that took it, and meanwhile these two functions do nothing on any other thread. */
parka_status turn_take_for_handle(parka_table *table, int64_t attempt_ms, parka_error *err);
void turn_end_for_handle(parka_table *table);
/* Gives a copy of the handle's turn, without its heartbeat, if this thread took it. Otherwise gives an empty turn. */
write_turn turn_borrow_from_handle(parka_table *table);

/* Waits until no other turn comes before `own`. Gives the last listing of the heartbeats, which lives in `a`. */
parka_status turn_wait(const tbl_env *env, const write_turn *own, const wait_policy *policy, arena *a,
                       store_listing *out_heartbeats, bool *out_waited, parka_error *err);
