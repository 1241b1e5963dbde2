/* The doctor's findings that stop writes or queries until `parka repair` mends them. */
#include <inttypes.h>

#include "health/doctor.h"
#include "service/repair/repair.h"
#include "table/lock.h"
#include "table/timeline/pending_undo.h"
#include "table/timeline/time/future.h"

parka_status doctor_check_lock(checkup *c, parka_error *err) {
    finding f = {.kind = "stale_lock"};
    lock_decision found;
    TRY(repair_judge_lock(c->state->env, &c->a, &found, err));
    if (!found.why) return PARKA_OK;

    TRY(finding_note(&c->a, &f, LOCK_FILE, 0, err));
    return doctor_prescribe(c, f, arena_printf(&c->a, "the table is locked, but %s", found.why),
                            arena_printf(&c->a, "parka repair %s --lock", c->location), err);
}

/* Savepoints of future commits would stop the repair, so the command drops them first. */
static const char *future_repair_command(checkup *c, const tl_time *horizon) {
    const tl_timeline *timeline = &c->state->timeline;
    const char *command = arena_printf(&c->a, "parka repair %s --future", c->location);
    for (const tl_instant *instant = timeline->at; command && instant < timeline->at + timeline->count; instant++) {
        const tl_instant *saved =
            instant->action == ACTION_SAVEPOINT ? tl_find_write(timeline, instant->requested) : NULL;
        if (saved && future_has(horizon, saved))
            command = arena_printf(&c->a, "parka savepoint %s %s --drop && %s", c->location, saved->requested, command);
    }
    return command;
}

parka_status doctor_check_future(checkup *c, parka_error *err) {
    const tbl_state *state = c->state;
    util_clock *clock = state->env->clock;
    finding f = {.kind = "future_instant"};
    const char *latest;
    TRY(repair_latest_in_metadata(state, &c->a, &latest, err));

    int64_t now_ms = clock->now_ms(clock), latest_ms;
    tl_time reach = tl_time_of_epoch(now_ms + LONGEST_CLOCK_WAIT_MS, state->config.zone);
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (!future_has(&reach, instant)) continue;
        TRY(finding_note(&c->a, &f, instant->requested, 0, err));
        if (strcmp(instant->requested, latest) > 0) latest = instant->requested;
        if (instant->completed && strcmp(instant->completed, latest) > 0) latest = instant->completed;
    }

    if (strcmp(latest, reach.text) <= 0) return PARKA_OK;
    if (!f.count) TRY(finding_note(&c->a, &f, latest, 0, err));

    tl_time horizon = future_horizon(state), now = tl_time_of_epoch(now_ms, state->config.zone);
    const char *advice = "if this machine's clock is right, the fix keeps the rows and discards the instants";
    const char *fix = "";
    if (strcmp(latest, horizon.text) > 0) {
        fix = future_repair_command(c, &horizon);
    } else if (state->config.utc && tl_time_to_epoch(latest, TL_UTC, &latest_ms)) {
        advice = "check each writer's clock";
        fix = arena_printf(&c->a, "sleep %" PRId64, (latest_ms - now_ms) / 1000 + 1);
    } else {
        advice = "check each writer's clock and time zone";
    }
    const char *message =
        arena_printf(&c->a, "no write can follow the instant %s while the clock says %s; %s", latest, now.text, advice);
    return doctor_prescribe(c, f, message, fix, err);
}

parka_status doctor_check_missing(checkup *c, parka_error *err) {
    const tbl_state *state = c->state;
    finding f = {.kind = "missing_file"};
    const char *commit = NULL;
    for (const view_slice *slice = c->live; slice < c->live + c->view.count; slice++) {
        size_t next = 0;
        for (const view_file *file; (file = repair_missing_file(slice, &next));) {
            uint64_t bytes = file->stat ? file->stat->size : 0;
            TRY(finding_note(&c->a, &f, store_join(&c->a, file->partition, file->name), bytes, err));
            commit = file->writer ? file->writer->requested : file->instant;
        }
    }
    if (!f.count) return PARKA_OK;

    /* A service that ran since the timeline was read may have taken them. */
    TRY(tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err));
    const char *message = arena_printf(&c->a,
                                       "the latest snapshot lacks %s, such as one of the commit %s; put back what you "
                                       "can, since the fix gives up the changes in the rest",
                                       figure_of_count(f.count, "file").text, commit);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka repair %s --missing", c->location), err);
}

parka_status doctor_check_tombstones(checkup *c, parka_error *err) {
    finding f = {.kind = "missing_file"};
    text_list lost;
    TRY(repair_find_lost_tombstones(c->table, c->state, &c->a, &lost, err));
    for (size_t i = 0; i < lost.count; i++) TRY(finding_note(&c->a, &f, lost.at[i], 0, err));
    if (!f.count) return PARKA_OK;

    const char *message = arena_printf(&c->a,
                                       "writes fail for lack of %s of tombstones; put back what you can, since after "
                                       "the fix late rows of those keys get in",
                                       figure_of_count(f.count, "file").text);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka repair %s --missing", c->location), err);
}
