#include "commit/locked_table.h"

#include <assert.h>

#include "metadata/layout.h"
#include "table/config/announced.h"
#include "table/config/shared_settings.h"
#include "table/lock.h"
#include "table/timeline/time/future.h"
#include "table/timeline/time/writer_zone.h"

#define TIME_DIGITS 17

parka_status locked_table_enter(parka_table *table, const tbl_settings *settings, store_lease *held_lock,
                                locked_table *out, parka_error *err) {
    *out = (locked_table){table, settings, held_lock, held_lock != NULL, NULL};
    if (!held_lock) TRY(tbl_lock(&table->env, settings->lock, &out->lock, err));
    return locked_table_refresh(out, false, err);
}

parka_status locked_table_refresh(locked_table *locked, bool archive, parka_error *err) {
    assert(locked->lock);
    tbl_state_release(locked->state);
    locked->state = NULL;
    TRY(tbl_state_load_locked(locked->table, archive, &locked->state, err));
    TRY(locked_table_check_writable(locked->state, err));
    return announced_settle(locked->state, err);
}

parka_status locked_table_check_writable(const tbl_state *state, parka_error *err) {
    TRY(config_check_writable(&state->config, err));
    TRY(shared_settings_check(state, err));
    return mdt_check_writable(state, err);
}

void locked_table_leave(locked_table *locked) {
    if (locked->lock && !locked->borrowed) locked->lock->release(locked->lock);
    tbl_state_release(locked->state);
    *locked = (locked_table){0};
}

/* An old metadata table adds digits to some times, which are left out. */
static void raise_to_latest(const tl_timeline *timeline, const tl_time *horizon, tl_time *latest) {
    for (size_t i = 0; i < 2 * timeline->count; i++) {
        const char *time = i % 2 ? timeline->at[i / 2].completed : timeline->at[i / 2].requested;
        if (!time || (horizon && strcmp(time, horizon->text) > 0)) continue;
        if (strcmp(time, latest->text) > 0) *stpncpy(latest->text, time, TIME_DIGITS) = 0;
    }
}

/* Times after `horizon`, unless that is NULL, are passed over. */
static parka_status find_latest(const tbl_state *state, const tl_time *horizon, tl_time *out, parka_error *err) {
    *out = (tl_time){""};
    raise_to_latest(&state->timeline, horizon, out);
    if (!mdt_listed(&state->config)) return PARKA_OK;
    arena a = {.mem = state->env->mem};
    tbl_config config = mdt_config(&state->config);
    tl_timeline timeline;
    parka_status rc = tl_list(state->env, &config, &a, &timeline, err);
    if (!rc) raise_to_latest(&timeline, horizon, out);
    arena_clear(&a);
    return rc;
}

static parka_status new_time_in_zone(const locked_table *locked, tl_zone zone, tl_time *out, parka_error *err) {
    const tbl_state *state = locked->state;
    util_clock *clock = state->env->clock;
    tl_time found, horizon = future_horizon(state);
    const char *latest = found.text;
    TRY(find_latest(state, locked->settings->passes_over_future ? &horizon : NULL, &found, err));

    for (int64_t waited_us = 0;;) {
        int64_t now_ms = clock->now_ms(clock), latest_ms;
        *out = writer_zone_now(zone, now_ms, latest);
        if (strcmp(out->text, latest) > 0) return PARKA_OK;
        if (!tl_time_to_epoch(latest, zone, &latest_ms) ||
            latest_ms - now_ms + waited_us / 1000 > LONGEST_CLOCK_WAIT_MS) {
            return err_set(err, PARKA_CONFLICT,
                           "the timeline has the instant %s, but the clock says %s in %s; check the clock and the time "
                           "zone of each writer, and see `parka doctor`",
                           latest, out->text, state->config.utc ? "UTC" : "local time");
        }
        int64_t pause_us = MAX(latest_ms - now_ms, 0) * 1000 + 200;
        clock->sleep_us(clock, pause_us);
        waited_us += pause_us;
    }
}

parka_status locked_table_new_time(const locked_table *locked, tl_time *out, parka_error *err) {
    assert(locked->lock); /* Otherwise two writers could draw the same time. */
    arena a = {.mem = locked->state->env->mem};
    writer_zone established;
    parka_status rc = writer_zone_establish(locked->state, &a, &established, err);
    if (!rc) rc = new_time_in_zone(locked, established.zone, out, err);
    arena_clear(&a);
    return rc;
}
