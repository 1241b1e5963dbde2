#include "service/define/quiet.h"

#include "commit/recover.h"
#include "commit/spark_wait.h"
#include "commit/turn.h"

#define LONGEST_PAUSE_US 250000

/* Gives NULL if no instant is being worked on. */
static parka_status find_running(const tbl_state *state, const tl_instant **out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = NULL;
    for (const tl_instant *instant = timeline->at; !*out && instant < timeline->at + timeline->count; instant++) {
        heartbeat_state liveness = HEARTBEAT_NONE;
        if (!instant->completed) TRY(heartbeat_examine(state->env, instant->requested, &liveness, err));
        if (liveness == HEARTBEAT_ALIVE) *out = instant;
    }
    return PARKA_OK;
}

static parka_status wait_for_writers(parka_table *table, const tbl_settings *settings, write_turn *turn,
                                     locked_table *out, parka_error *err) {
    util_clock *clock = table->env.clock;
    progress_meter progress = wait_policy_progress(&settings->lock, "the wait for the table's writers was cancelled");
    for (int64_t waited_us = 0, pause_us = 1000;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
        const tl_instant *running;
        TRY(spark_wait_enter_to_restore(table, settings, out, err));
        TRY(find_running(out->state, &running, err));
        if (!running) return recover_dead(out, false, NULL, err);
        if ((uint64_t)waited_us / 1000 >= settings->lock.wait_ms) {
            return err_set(err, PARKA_CONFLICT, "the %s %s is still running", tl_instant_action_name(running),
                           running->requested);
        }

        locked_table_leave(out);
        if (!turn->beat) TRY(turn_take(&table->env, (int64_t)settings->lock.wait_ms, turn, err));
        clock->sleep_us(clock, pause_us);
        waited_us += pause_us;
        TRY(progress_poll_at(&progress, waited_us / 1000, err));
    }
}

parka_status quiet_enter(parka_table *table, const tbl_settings *settings, locked_table *out, parka_error *err) {
    write_turn turn = {0};
    *out = (locked_table){0};
    parka_status rc = wait_for_writers(table, settings, &turn, out, err);
    turn_end(&turn);
    return rc;
}
