#include "commit/turn.h"

#include <stdio.h>

#define TIME_DIGITS 17
#define NAME_DIGITS 22
#define MOST_SECONDS 99999
#define ATTEMPTS_PER_TURN 4 /* Others may still be busy, and an earlier turn may go first. */
#define SPARE_SECONDS 60
#define PAUSE_US 50000
#define REMOTE_PAUSE_US 1000000

parka_status turn_take(const tbl_env *env, int64_t attempt_ms, write_turn *turn, parka_error *err) {
    int64_t now_ms = env->clock->now_ms(env->clock);
    write_turn next = {.taken_ms = *turn->name.text ? turn->taken_ms : now_ms};
    int64_t seconds = MAX(now_ms - next.taken_ms + ATTEMPTS_PER_TURN * attempt_ms, 0) / 1000 + SPARE_SECONDS;
    (void)snprintf(next.name.text, sizeof next.name.text, "%.17s%05u", tl_time_of_epoch(next.taken_ms, TL_UTC).text,
                   (unsigned)MIN(seconds, MOST_SECONDS) % (MOST_SECONDS + 1));

    /* If the name exists, it is our own turn or by chance another's. The next lost attempt will try again. */
    parka_status rc = heartbeat_start(env, next.name.text, &next.beat, err);
    if (rc) return rc == PARKA_EXISTS ? PARKA_OK : rc;
    turn_end(turn);
    *turn = next;
    return PARKA_OK;
}

void turn_end(write_turn *turn) {
    heartbeat_stop(turn->beat, false);
    turn->beat = NULL; /* The name stays, so a borrowed turn keeps its place in the queue. */
}

/* The caller holds the handle's mutex. */
static bool is_taken_elsewhere(const parka_table *table) {
    return table->turn.beat && !pthread_equal(table->turn_taker, pthread_self());
}

/* Storage is slow, so the turn leaves the handle while it changes. */
static write_turn remove_from_handle(parka_table *table, bool *out_is_free) {
    write_turn turn = {0};
    pthread_mutex_lock(&table->lock);
    *out_is_free = !is_taken_elsewhere(table);
    if (*out_is_free) {
        turn = table->turn;
        table->turn = (write_turn){0};
    }
    pthread_mutex_unlock(&table->lock);
    return turn;
}

parka_status turn_take_for_handle(parka_table *table, int64_t attempt_ms, parka_error *err) {
    bool is_free;
    write_turn turn = remove_from_handle(table, &is_free);
    parka_status rc = is_free ? turn_take(&table->env, attempt_ms, &turn, err) : PARKA_OK;

    pthread_mutex_lock(&table->lock);
    is_free = !table->turn.beat;
    if (is_free) {
        table->turn = turn;
        table->turn_taker = pthread_self();
    }
    pthread_mutex_unlock(&table->lock);
    if (!is_free) turn_end(&turn);
    return rc;
}

void turn_end_for_handle(parka_table *table) {
    bool is_free;
    write_turn turn = remove_from_handle(table, &is_free);
    turn_end(&turn);
}

write_turn turn_borrow_from_handle(parka_table *table) {
    pthread_mutex_lock(&table->lock);
    write_turn turn = is_taken_elsewhere(table) ? (write_turn){0} : table->turn;
    pthread_mutex_unlock(&table->lock);
    turn.beat = NULL;
    return turn;
}

static parka_status is_running(const tbl_env *env, const char *name, bool *out, parka_error *err) {
    tl_time taken = {0};
    int64_t taken_ms;
    heartbeat_state liveness;
    *out = false;
    if (strlen(name) != NAME_DIGITS || text_digits(name) != NAME_DIGITS) return PARKA_OK;

    memcpy(taken.text, name, TIME_DIGITS);
    if (!tl_time_to_epoch(taken.text, TL_UTC, &taken_ms)) return PARKA_OK;
    if (env->clock->now_ms(env->clock) > taken_ms + 1000 * strtoll(name + TIME_DIGITS, NULL, 10)) return PARKA_OK;
    TRY(heartbeat_examine(env, name, &liveness, err));
    *out = liveness == HEARTBEAT_ALIVE;
    return PARKA_OK;
}

static parka_status has_to_wait(const tbl_env *env, const write_turn *own, const store_listing *heartbeats, bool *out,
                                parka_error *err) {
    *out = false;
    for (size_t i = 0; !*out && i < heartbeats->count; i++) {
        const char *name = heartbeats->at[i].name;
        if (!*own->name.text || strncmp(name, own->name.text, TIME_DIGITS) < 0) TRY(is_running(env, name, out, err));
    }
    return PARKA_OK;
}

parka_status turn_wait(const tbl_env *env, const write_turn *own, const wait_policy *policy, arena *a,
                       store_listing *out_heartbeats, bool *out_waited, parka_error *err) {
    progress_meter progress = wait_policy_progress(policy, "the wait for another writer's turn was cancelled");
    for (*out_waited = false;; *out_waited = true) {
        bool waits;
        TRY(env->store->ops->list(env->store, HEARTBEAT_FOLDER, false, a, out_heartbeats, err));
        TRY(has_to_wait(env, own, out_heartbeats, &waits, err));
        if (!waits) return PARKA_OK;

        arena_clear(a);
        TRY(progress_poll_now(&progress, err));
        env->clock->sleep_us(env->clock, store_is_remote(env->store) ? REMOTE_PAUSE_US : PAUSE_US);
    }
}
