#include "mirror/run.h"

#include "mirror/apply.h"
#include "mirror/changelog.h"
#include "mirror/load.h"
#include "mirror/receive.h"
#include "mirror/requests.h"
#include "mirror/review.h"
#include "mirror/server.h"
#include "mirror/session.h"
#include "mirror/target.h"
#include "util/encoding/json.h"

/* A published table that loses its key fails the application's updates, until a review takes it out. */
#define REVIEW_EVERY_MS 5000
#define REQUESTS_EVERY_MS 200
#define REMOTE_REQUESTS_EVERY_MS 5000
#define SNAPSHOT_KEPT_MS 15000
#define WARN_EVERY_MS 600000

/* When things are next due, by clock_steady_ms. */
typedef struct {
    mirror *m;
    int64_t review_ms, requests_ms, warning_ms;
    bool has_request;
    size_t next_inspected;

    /* The lake has all that the source had at `fresh_ms`. It will have that of `sample_ms` at the position `sample`. */
    int64_t fresh_ms, sample_ms;
    pg_lsn sample;
} schedule;

static parka_status review(schedule *s, parka_error *err) {
    TRY(receiver_await_catalog(s->m, err));
    TRY(review_tables(s->m, err));
    s->review_ms = clock_steady_ms() + REVIEW_EVERY_MS;
    return PARKA_OK;
}

static parka_status measure_lag(schedule *s, parka_error *err) {
    mirror *m = s->m;
    pg_lsn position = m->state.position;
    int64_t now_ms = clock_steady_ms();
    slot_facts slot;
    TRY(server_examine_slot(m, &slot, err));

    if (position >= s->sample) {
        if (s->sample) s->fresh_ms = s->sample_ms;
        s->sample = slot.end_of_wal;
        s->sample_ms = now_ms;
    }
    if (position >= slot.end_of_wal || !s->fresh_ms) s->fresh_ms = now_ms;

    /* A sample from before a long round would make the lag seem longer than the age of its last transaction. */
    util_clock *clock = m->home->env.clock;
    int64_t lag_ms = now_ms - s->fresh_ms, age_ms = clock->now_ms(clock) - m->state.last.time_us / 1000;
    parka_job_set(m->options.job, PARKA_LAG_SECONDS, (double)MAX(MIN(lag_ms, age_ms), 0) / 1000);
    parka_job_set(m->options.job, PARKA_LAG_BYTES, (double)(MAX(slot.end_of_wal, position) - position));
    parka_job_set(m->options.job, PARKA_RETAINED_WAL_BYTES, (double)slot.retained_bytes);

    if (slot.is_at_risk && now_ms >= s->warning_ms) {
        mirror_notice(m, "the slot holds back %" PRId64 " MB of WAL, and is lost if that passes max_slot_wal_keep_size",
                      slot.retained_bytes >> 20);
        s->warning_ms = now_ms + WARN_EVERY_MS;
    }
    return PARKA_OK;
}

/* A table with no changes is looked at in its turn, one in each round, so that a restore of it is noticed too. */
static parka_status inspect_one(schedule *s, parka_error *err) {
    mirror *m = s->m;
    if (!m->state.tables.count) return PARKA_OK;
    mirror_table *table = m->state.tables.at[s->next_inspected++ % m->state.tables.count];
    return table->phase == TABLE_MIRRORED && pending_is_empty(&table->pending) ? target_inspect(m, table, err)
                                                                               : PARKA_OK;
}

static parka_status commit_round(schedule *s, parka_error *err) {
    mirror *m = s->m;
    mirror_state *state = &m->state;
    const stream_progress *progress = receiver_progress(m);
    pg_lsn position = MAX(progress->position, state->position);
    TRY(review(s, err));

    for (size_t i = 0; i < state->tables.count; i++) {
        mirror_table *table = state->tables.at[i];
        TRY(changelog_append(m, table, position, err));
        TRY(apply_changes(m, table, position, err));
        if (table->dropped_at <= position) table->dropped_at = 0;
        if (table->phase == TABLE_MIRRORED && table->copied_at <= position) table->may_send_excluded = false;
    }
    TRY(inspect_one(s, err));

    state->position = position;
    state->last = progress->last;
    TRY(mirror_state_take_snapshot(state, err));
    TRY(mirror_save(m, err));
    TRY(receiver_confirm(m, err));
    retry_succeeded(&m->retry);
    return measure_lag(s, err);
}

/* What is done between two transactions while a round goes on. */
static parka_status look_around(schedule *s, parka_error *err) {
    mirror *m = s->m;
    if (clock_steady_ms() >= s->review_ms) {
        TRY(review(s, err));
        TRY(measure_lag(s, err));
    }
    if (clock_steady_ms() >= s->requests_ms) {
        TRY(request_find(m, &(request){0}, &s->has_request, err));
        bool is_remote = store_is_remote(m->home->env.store);
        s->requests_ms = clock_steady_ms() + (is_remote ? REMOTE_REQUESTS_EVERY_MS : REQUESTS_EVERY_MS);
    }
    target_retry_services(m);
    return PARKA_OK;
}

/* Receives until the round is over or `goal` is reached, unless that is 0. Then it commits. */
static parka_status run_round(schedule *s, pg_lsn goal, bool *out_reached, parka_error *err) {
    mirror *m = s->m;
    TRY(receiver_open(m, err));
    const stream_progress *progress = receiver_progress(m);
    int64_t end_ms = clock_steady_ms() + (int64_t)m->options.commit_every_ms;

    for (bool is_over = false; mirror_proceeds(m) && (!is_over || progress->is_in_transaction);) {
        int64_t now_ms = clock_steady_ms();
        TRY(receiver_read(m, goal, is_over || now_ms >= s->review_ms || now_ms >= s->requests_ms, err));
        if (goal && progress->position >= goal) break;
        if (!progress->is_in_transaction) TRY(look_around(s, err));

        /* With a goal in sight, other work can wait for it. */
        bool has_other_work = !goal && (s->has_request || load_is_due(m));
        is_over = clock_steady_ms() >= end_ms || progress->wants_reply || has_other_work;
    }

    TRY(commit_round(s, err));
    *out_reached = !goal || progress->position >= goal;

    /* Besides, servers from before 2025 can miss a table's changes for as long as a stream lasts, if that stream has
     * seen the table join the publication. A new stream from past the copy's snapshot has not. */
    if (goal && *out_reached) receiver_close(m);
    return pg_check_proceeds(&m->server, err);
}

/* ---- Requests ---- */

static parka_status meet_snapshot(schedule *s, pg_snapshot *out_snapshot, json_t **out_json, parka_error *err) {
    mirror *m = s->m;
    TRY(load_take_snapshot(m, out_snapshot, err));
    for (bool reached = false; !reached;) TRY(run_round(s, out_snapshot->lsn, &reached, err));

    json_t *commits = json_object();
    for (size_t i = 0; i < m->state.tables.count; i++) {
        const mirror_table *table = m->state.tables.at[i];
        if (table->phase == TABLE_MIRRORED)
            commits = json_with_member(commits, table->copy.folder, json_string(table->copy.commit));
    }
    *out_json = json_pack("{ss ss so}", "snapshot", out_snapshot->name, "lsn", pg_lsn_format(out_snapshot->lsn).text,
                          "commits", commits);
    return *out_json ? PARKA_OK : err_memory(err);
}

parka_status mirror_meet_snapshot(mirror *m, pg_snapshot *out_snapshot, json_t **out_json, parka_error *err) {
    return meet_snapshot(&(schedule){.m = m}, out_snapshot, out_json, err);
}

static parka_status serve_verify(schedule *s, const request *asked, buf *scratch, parka_error *err) {
    mirror *m = s->m;
    pg_snapshot snapshot = {0};
    json_t *answer = NULL;
    parka_status rc = meet_snapshot(s, &snapshot, &answer, err);
    if (!rc) rc = request_answer(m, asked, answer, err);

    int64_t until_ms = clock_steady_ms() + SNAPSHOT_KEPT_MS;
    for (bool is_waiting = true; !rc && is_waiting && clock_steady_ms() < until_ms;) {
        rc = mirror_nap(m, err);
        if (!rc) rc = request_read(m, asked->key, scratch, &is_waiting, err);
    }
    json_decref(answer);
    pg_snapshot_close(&snapshot);
    return rc;
}

static parka_status serve_request(schedule *s, parka_error *err) {
    mirror *m = s->m;
    buf text = {.mem = mirror_mem(m)};
    request asked;
    bool found;
    parka_status rc;
    s->has_request = false;
    TRY(request_find(m, &asked, &found, err));
    if (found) TRY_DONE(request_read(m, asked.key, &text, &found, err));
    if (!found) return PARKA_OK;

    if (asked.kind == REQUEST_VERIFY) {
        TRY_DONE(serve_verify(s, &asked, &text, err));
    } else {
        session_resync(m, buf_text(&text));
        TRY_DONE(mirror_save(m, err));
    }
    rc = request_remove(m, &asked, err);
done:
    buf_clear(&text);
    return rc;
}

/* ---- The session ---- */

/* The position at which all the tables will be at one transaction again, or 0 if they are. */
static pg_lsn furthest_position(const mirror_state *state) {
    pg_lsn furthest = 0;
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *table = state->tables.at[i];
        if (table->phase == TABLE_MIRRORED)
            furthest = MAX(furthest, MAX(table->copy.position, table->changelog.position));
        furthest = MAX(furthest, table->dropped_at);
    }
    return furthest > state->position ? furthest : 0;
}

static bool any_is_copying(const mirror_state *state) {
    for (size_t i = 0; i < state->tables.count; i++) {
        if (state->tables.at[i]->phase == TABLE_COPYING) return true;
    }
    return false;
}

/* A copy that had to change its definition, as for a column that becomes text, is tried again at once. But a table that
 * is altered all the time must not keep the others waiting. */
static parka_status copy_tables(mirror *m, parka_error *err) {
    enum { MOST_PASSES = 3 };
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        if (m->review_is_due) TRY(review_tables(m, err));
        if (!load_is_due(m)) break;
        receiver_close(m);
        TRY(load_tables(m, err));
    }
    return PARKA_OK;
}

static parka_status follow(mirror *m, parka_error *err) {
    schedule s = {m, .review_ms = clock_steady_ms() + REVIEW_EVERY_MS};
    pg_lsn at_start = 0;
    TRY(measure_lag(&s, err));
    if (m->options.once) TRY(server_end_of_wal(m, &at_start, err));

    for (;;) {
        bool reached;
        TRY(copy_tables(m, err));
        TRY(run_round(&s, MAX(at_start, furthest_position(&m->state)), &reached, err));
        if (!reached) continue;

        at_start = 0;
        if (any_is_copying(&m->state) && load_is_due(m)) continue;
        if (m->options.once && !any_is_copying(&m->state) && !furthest_position(&m->state)) return PARKA_OK;
        if (s.has_request) TRY(serve_request(&s, err));
    }
}

/* Leaves in the stored state how the run ended. The state in memory may be ahead of what the tables have. */
static void note_end(mirror *m, const parka_error *failure) {
    mirror_state stored;
    if (!mirror_state_load(&m->home->env, &stored, NULL)) {
        stored.is_running = false;
        if (failure) stored.failure = failure->message;
        (void)mirror_state_save(&m->home->env, &stored, NULL);
    }
    mirror_state_clear(&stored);
}

parka_status mirror_run(mirror *m, const char *resync, parka_error *err) {
    bool has_begun = false;
    for (;;) {
        parka_status rc = session_begin(m, resync, err);
        has_begun |= !rc;
        if (!rc) rc = follow(m, err);
        if (!rc) return PARKA_OK;

        mirror_end_session(m);
        bool is_of_source = strstr(err->message, "PostgreSQL") != NULL;
        bool may_retry = !m->options.once && parka_error_is_temporary(err);
        if (may_retry && retry_wait(&m->retry, is_of_source ? PARKA_PART_SOURCE : PARKA_PART_STORAGE, err)) continue;

        /* A start with a wrong URI or option says nothing of the mirror. */
        if (m->is_stopping) rc = PARKA_CANCELLED;
        if (has_begun) note_end(m, rc == PARKA_CANCELLED ? NULL : err);
        return rc;
    }
}
