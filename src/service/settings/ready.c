#include "service/settings/ready.h"

#include "commit/heartbeat.h"
#include "commit/turn.h"
#include "service/retain/archive.h"
#include "service/rewrite/compact.h"
#include "service/service.h"
#include "write/write.h"

#define MOST_ROUNDS 10 /* Of compaction, and of archival. Only another engine's writes make more than two needed. */
#define PAUSE_MS 50
#define FIRST_PATIENCE_MS 2000
#define BREAK_MS 1500 /* Longer than a writer that waits for a turn sleeps between its looks. */

/* ---- Pending instants ---- */

typedef struct {
    const tl_instant *running; /* It has a live heartbeat, and so will end. */
    const tl_instant *silent;
} pending_instants;

static parka_status find_pending(const readying *self, const tbl_state *state, pending_instants *out,
                                 parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = (pending_instants){0};
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        heartbeat_state liveness;
        if (instant->completed || instant->action == ACTION_SAVEPOINT) continue;
        if (!self->needs_no_logs && !tl_changes_rows(instant) && !tl_action_undoes(instant->action)) continue;

        TRY(heartbeat_examine(state->env, instant->requested, &liveness, err));
        if (liveness == HEARTBEAT_ALIVE) out->running = instant;
        else out->silent = instant;
    }
    return PARKA_OK;
}

/* The first look never gives up, since the wait finishes what was only planned or has died. */
static parka_status check_may_wait(const readying *self, const pending_instants *pending, parka_error *err) {
    const tbl_settings *settings = &self->run->settings;
    bool is_limited = pending->silent || settings->lock_wait_is_given;
    if (!is_limited || !self->waited_ms || self->waited_ms < settings->lock.wait_ms) return PARKA_OK;

    const tl_instant *instant = pending->silent ? pending->silent : pending->running;
    return err_set(err, PARKA_CONFLICT,
                   "the %s %s has to finish first, and is still pending after %llu ms; if its writer has died, "
                   "`parka rollback` undoes it",
                   tl_instant_action_name(instant), instant->requested, (unsigned long long)self->waited_ms);
}

/* ---- Commits that Spark would misread ---- */

static bool wrote_log(const tl_commit *commit) {
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (stat->name && file_name_parse(stat->name).kind == FILE_LOG) return true;
    }
    return false;
}

/* Spark's CDC query fails at a base file that has updates and no change file. But it would silently miss the rows
 * behind a closing file and those of an emptied file group, and the earlier logs that a stat does not list. */
static bool misleads_cdc_query(const tl_commit *commit) {
    if (!commit->by_parka || commit->moves_rows_only) return false;
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (stat->num_deletes && !stat->num_cdc_files) return true;
    }
    return commit->num_closing_files || wrote_log(commit);
}

/* Gives the last commit that has to leave the active timeline, or NULL.
 *
 * Spark's CDC query refuses a range that starts in the archive. And Hudi 1.x takes the time of a version 6 commit's
 * file for its completion time, so a file that is written anew and cannot be dated would put that commit's logs into
 * the latest slice. */
static const tl_instant *find_last_to_archive(const readying *self, const tbl_state *state, const tbl_config *next) {
    bool starts_cdc = next->cdc && !state->config.cdc;
    bool redates = self->needs_no_logs && !tbl_has_completion_times(next) && !state->env->store->ops->set_time;
    for (size_t i = state->timeline.count; i-- > 0;) {
        const tl_commit *commit = state->timeline.at[i].commit;
        if (commit && ((starts_cdc && misleads_cdc_query(commit)) || (redates && wrote_log(commit))))
            return &state->timeline.at[i];
    }
    return NULL;
}

static void keep_one_commit(tbl_settings *settings) {
    settings->keep_min_commits = 1;
    settings->trigger = (tbl_compaction_trigger){0};
}

static parka_status check_can_archive(const readying *self, const tbl_state *state, const tl_instant *last, arena *a,
                                      parka_error *err) {
    tbl_settings settings = self->run->settings;
    archival plan;
    keep_one_commit(&settings);
    TRY(archive_plan(state, &settings, false, false, a, &plan, err));

    const tl_instant *blocker =
        plan.blocker && strcmp(plan.blocker->requested, last->requested) <= 0 ? plan.blocker : NULL;
    if (!blocker && self->archivals < MOST_ROUNDS) return PARKA_OK;

    static const char why[] = "Spark would misread the commits up to %s after this change, so they have to be archived";
    if (!blocker) {
        err_describe(err, PARKA_CONFLICT, "they are still active; see `parka doctor`");
        return err_wrap(err, PARKA_CONFLICT, why, last->requested);
    }
    const char *remedy = blocker->action == ACTION_SAVEPOINT ? "drop it first"
                         : blocker->completed                ? "clean the files that it replaced first"
                                                             : "finish it first";
    err_describe(err, PARKA_BAD_INPUT, "the %s %s is in the way; %s", tl_instant_action_name(blocker),
                 blocker->requested, remedy);
    return err_wrap(err, PARKA_BAD_INPUT, why, last->requested);
}

/* ---- Choosing a chore ---- */

static parka_status find_logs(const readying *self, const tbl_state *state, arena *a, bool *out, parka_error *err) {
    tbl_view view;
    slice_list slices = {0};
    if (self->needs_no_logs) TRY(compact_candidates(state, NULL, a, &view, &slices, err));
    *out = slices.count;
    if (!slices.count || self->compactions < MOST_ROUNDS) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "another engine keeps writing logs, which all have to be compacted first");
}

parka_status ready_find_chore(readying *self, const tbl_state *state, const tbl_config *next, arena *a, chore *out,
                              parka_error *err) {
    const tbl_config *now = &state->config;
    pending_instants pending;
    bool has_logs;
    self->needs_no_logs = next->version != now->version || (now->mor && !next->mor);
    TRY(find_pending(self, state, &pending, err));
    TRY(find_logs(self, state, a, &has_logs, err));

    /* The first compaction, which is the long one, runs beside the writers. */
    bool compacts_first = has_logs && !self->compactions && !pending.silent;
    if ((pending.running || pending.silent) && !compacts_first) {
        *out = CHORE_WAIT;
        return check_may_wait(self, &pending, err);
    }

    const tl_instant *last = find_last_to_archive(self, state, next);
    if (last && !pending.running) TRY(check_can_archive(self, state, last, a, err));
    *out = has_logs ? CHORE_COMPACT : last ? CHORE_ARCHIVE : CHORE_NONE;
    return PARKA_OK;
}

/* ---- Doing it ---- */

void ready_end(readying *self) {
    if (self->has_turn) turn_end_for_handle(self->run->table);
    self->has_turn = false;
}

/* A large append has its instant before it waits for turns. So a turn that has lasted for long takes a break. */
static parka_status wait_a_little(readying *self, parka_error *err) {
    service_run *run = self->run;
    progress_meter progress = wait_policy_progress(&run->settings.lock, "the change was cancelled");
    if (self->needs_no_logs) {
        TRY(service_finish_pending(run, ACTION_CLEAN, err));
        TRY(service_finish_pending(run, ACTION_COMPACTION, err));
    }
    TRY(progress_poll_now(&progress, err));

    /* Each look takes the lock, which those that we wait for need too. */
    uint64_t pause_ms = MAX(PAUSE_MS, MIN(self->waited_ms / 4, BREAK_MS));
    self->waited_in_turn_ms += pause_ms;
    if (self->waited_in_turn_ms > FIRST_PATIENCE_MS + self->patience_ms) {
        ready_end(self);
        self->patience_ms = 2 * self->waited_in_turn_ms;
        self->waited_in_turn_ms = 0;
        pause_ms = BREAK_MS;
    }
    run->env->clock->sleep_us(run->env->clock, (int64_t)pause_ms * 1000);
    self->waited_ms += pause_ms;
    return PARKA_OK;
}

/* The last write always stays active, so one of no rows comes first. */
static parka_status archive_all(service_run *run, parka_error *err) {
    parka_write_options options = PARKA_WRITE_OPTIONS_INIT;
    parka_commit empty;
    options.progress = run->options.progress;
    options.progress_data = run->options.progress_data;
    TRY(write_delete_where(run->table, "FALSE", &options, &empty, err));

    keep_one_commit(&run->settings);
    return service_run_now(run, PARKA_ARCHIVE, err);
}

parka_status ready_do_chore(readying *self, chore chosen, parka_error *err) {
    service_run *run = self->run;
    util_clock *clock = run->env->clock;
    if (chosen != CHORE_COMPACT || self->compactions) {
        self->has_turn = true;
        TRY(turn_take_for_handle(run->table, self->longest_chore_ms, err));
    }
    if (chosen == CHORE_WAIT) return wait_a_little(self, err);

    int64_t began_ms = clock->now_ms(clock);
    self->compactions += chosen == CHORE_COMPACT;
    self->archivals += chosen == CHORE_ARCHIVE;
    parka_status rc = chosen == CHORE_COMPACT ? service_run_now(run, PARKA_COMPACT, err) : archive_all(run, err);
    self->longest_chore_ms = MAX(self->longest_chore_ms, clock->now_ms(clock) - began_ms);

    /* In version 6 no compaction is planned beside a write. The next round waits for that one. */
    bool may_pass = chosen == CHORE_COMPACT && self->compactions < MOST_ROUNDS / 2;
    return rc == PARKA_CONFLICT && may_pass ? PARKA_OK : rc;
}
