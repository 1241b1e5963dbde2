#include "write/precedence.h"

#include "write/heartbeat.h"

#define PAUSE_US 50000

static parka_status has_to_wait(const tbl_env *env, const tl_timeline *timeline, const char *instant, bool *out,
                                parka_error *err) {
    *out = false;
    for (const tl_instant *other = timeline->at; !*out && other < timeline->at + timeline->count; other++) {
        if (other->state == TL_REQUESTED && tl_changes_rows(other) && strcmp(other->requested, instant) < 0)
            TRY(heartbeat_beats_elsewhere(env, other->requested, out, err));
    }
    return PARKA_OK;
}

static parka_status wait_unlocked(const tbl_state *state, const tbl_patience *patience, const char *instant,
                                  parka_error *err) {
    parka_status rc = PARKA_OK;
    for (bool waits = true; !rc && waits;) {
        arena a = {.mem = state->env->mem};
        tl_timeline timeline;
        if (patience->progress && !patience->progress(patience->progress_data, &(parka_progress){"committing", 0, -1}))
            return err_set(err, PARKA_CANCELLED, "the wait for another engine's earlier write was cancelled");
        state->env->clock->sleep_us(state->env->clock, PAUSE_US);
        rc = tl_list(state->env, &state->config, &a, &timeline, err);
        if (!rc) rc = has_to_wait(state->env, &timeline, instant, &waits, err);
        arena_clear(&a);
    }
    return rc;
}

parka_status precedence_enter(parka_table *table, const tbl_settings *settings, const char *instant,
                              store_claim **held_lock, tbl_guard *out, parka_error *err) {
    for (;;) {
        bool waits;
        TRY(guard_enter(table, settings, *held_lock, out, err));
        TRY(has_to_wait(&table->env, &out->state->timeline, instant, &waits, err));
        if (!waits) return PARKA_OK;
        tbl_state *state = out->state;
        state->references++;
        out->borrowed = false;
        *held_lock = NULL;
        guard_leave(out);
        parka_status rc = wait_unlocked(state, &settings->lock, instant, err);
        tbl_state_release(state);
        if (rc) return rc;
    }
}
