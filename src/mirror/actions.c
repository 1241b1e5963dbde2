#include "mirror/actions.h"

#include "mirror/requests.h"
#include "mirror/run.h"
#include "mirror/selection.h"
#include "mirror/server.h"
#include "mirror/target.h"
#include "mirror/verify.h"
#include "util/encoding/json.h"

/* Long enough for a verification to catch up, and on a remote store for the lock of a killed mirror to run out. */
#define LOCK_WAIT_MS 3000
#define REMOTE_LOCK_WAIT_MS 65000

static parka_status lock_lake(mirror *m, parka_error *err) {
    return mirror_lock(m, store_is_remote(m->home->env.store) ? REMOTE_LOCK_WAIT_MS : LOCK_WAIT_MS, err);
}

static parka_status load_state(mirror *m, parka_error *err) {
    mirror_end_session(m);
    return mirror_state_load(&m->home->env, &m->state, err);
}

static json_t *list_tables(const mirror_state *state) {
    json_t *tables = json_array();
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *table = state->tables.at[i];
        if (table_is_forgotten(table)) continue;

        /* A table without changes has come as far as the others. */
        pg_lsn position =
            table->phase == TABLE_MIRRORED ? MAX(table->copy.position, state->position) : table->copy.position;
        tables = json_with_item(tables, json_pack("{ss ss ss so ss?}", "table", table->label, "folder",
                                                  table->copy.folder, "state", table_phase_names[table->phase],
                                                  "reason", json_of_text(table->reason), "lsn",
                                                  position ? pg_lsn_format(position).text : NULL));
    }
    return tables;
}

/* ---- Running ---- */

/* `patterns` may be NULL for all. */
static parka_status refuse_failed_tables(const mirror_state *state, const char *patterns, parka_error *err) {
    const mirror_table *first = NULL;
    size_t count = 0;
    for (size_t i = state->tables.count; i-- > 0;) {
        const mirror_table *table = state->tables.at[i];
        if (!table_has_failed(table) || (patterns && !selection_matches(patterns, table->schema, table->name)))
            continue;
        first = table;
        count++;
    }
    if (!first) return PARKA_OK;
    if (count == 1)
        return err_set(err, PARKA_CONFLICT, "%s is not being mirrored: %s", first->label, text_or(first->reason, ""));
    return err_set(err, PARKA_CONFLICT, "%zu tables are not being mirrored, such as %s: %s", count, first->label,
                   text_or(first->reason, ""));
}

static parka_status report_run(mirror *m, const char *patterns, json_t **out, parka_error *err) {
    parka_status rc = load_state(m, err);
    if (rc != PARKA_NOT_FOUND) TRY(rc); /* It may have been stopped before it began. */
    if (!m->is_stopping) TRY(refuse_failed_tables(&m->state, patterns, err));
    *out =
        json_pack("{sI sI ss so}", "num_commits", (json_int_t)m->num_commits, "num_records", (json_int_t)m->num_records,
                  "lsn", pg_lsn_format(m->state.position).text, "tables", list_tables(&m->state));
    return PARKA_OK;
}

static parka_status run(mirror *m, json_t **out, parka_error *err) {
    parka_status rc = lock_lake(m, err);
    if (!rc) rc = mirror_run(m, NULL, err);
    return rc && rc != PARKA_CANCELLED ? rc : report_run(m, NULL, out, err);
}

/* ---- Resync ---- */

static size_t count_matches(const mirror_state *state, const char *patterns, bool only_copying) {
    size_t count = 0;
    for (size_t i = 0; i < state->tables.count; i++) {
        const mirror_table *table = state->tables.at[i];
        bool counts = only_copying ? table->phase == TABLE_COPYING
                                   : table->phase <= TABLE_STOPPED && table->phase != TABLE_SKIPPED;
        count += counts && selection_matches(patterns, table->schema, table->name);
    }
    return count;
}

/* If the running mirror ends before it is done, this process takes the lock, to do the rest. */
static parka_status await_copies(mirror *m, const char *patterns, parka_error *err) {
    for (;;) {
        TRY(load_state(m, err));
        if (!count_matches(&m->state, patterns, true)) return PARKA_OK;
        parka_status rc = mirror_lock(m, 0, err);
        if (rc != PARKA_CONFLICT) return rc;
        TRY(mirror_nap(m, err));
    }
}

static parka_status resync(mirror *m, json_t **out, parka_error *err) {
    const char *patterns = m->options.resync, *source, *database;
    TRY(load_state(m, err));
    if (strcmp(patterns, "*") != 0 && !count_matches(&m->state, patterns, false))
        return err_set(err, PARKA_BAD_INPUT, "no mirrored table matches '%s'; `%s --status` lists them", patterns,
                       m->command);

    /* A mirror that cannot reach the server would never answer. */
    TRY(server_connect(m, &source, &database, err));

    request asked;
    buf ignored = {.mem = mirror_mem(m)};
    parka_status rc = request_make(m, REQUEST_RESYNC, patterns, &asked, &ignored, err);
    (void)request_remove(m, &asked, NULL);
    buf_clear(&ignored);
    TRY(rc);

    bool was_served = !m->lock;
    if (was_served) TRY(await_copies(m, patterns, err));
    mirror_end_session(m);
    if (m->lock) TRY(mirror_run(m, was_served ? NULL : patterns, err));
    return report_run(m, patterns, out, err);
}

/* ---- Status ---- */

typedef struct {
    slot_facts slot;
    bool is_running;
} server_view;

static bool has_moved_on(mirror *m) {
    mirror_state later;
    bool has_moved = !mirror_state_load(&m->home->env, &later, NULL) && later.position != m->state.position;
    mirror_state_clear(&later);
    return has_moved;
}

/* A running mirror moves both the slot and the state, so they cannot be compared from outside. */
static parka_status look_at_server(mirror *m, server_view *out, parka_error *err) {
    const char *source, *database;
    bool changed;
    TRY(server_connect(m, &source, &database, err));
    TRY(server_examine_slot(m, &out->slot, err));
    TRY(server_sees_mirror(m, &out->is_running, err));
    out->is_running |= has_moved_on(m);
    if (out->is_running && text_equal(source, m->state.source) && out->slot.exists && !out->slot.is_lost)
        return PARKA_OK;

    TRY(server_check_slot(m, source, &out->slot, err));
    TRY(pg_catalog_refresh(&m->control, m->state.slot, &m->catalog, &changed, err));
    return m->state.position && !m->catalog.publication_version ? server_check_publication(m, &changed, err) : PARKA_OK;
}

/* A running mirror that copies a table again would make it look restored, so it does these checks itself. */
static parka_status look_at_tables(mirror *m, parka_error *err) {
    m->options.on_notice = NULL;
    for (size_t i = 0; i < m->state.tables.count; i++) TRY(target_resume(m, m->state.tables.at[i], err));
    return PARKA_OK;
}

static parka_status status(mirror *m, json_t **out, parka_error *err) {
    const mirror_state *state = &m->state;
    server_view server = {0};
    parka_error trouble;
    TRY(load_state(m, err));
    const char *problem = look_at_server(m, &server, &trouble) ? trouble.message : state->failure;
    if (!problem && state->is_running && !server.is_running)
        problem = "it was running, and was killed or has lost its connection";
    if (!server.is_running) TRY(look_at_tables(m, err));

    const slot_facts *slot = &server.slot;
    int64_t lag_bytes = slot->exists ? (int64_t)(MAX(slot->end_of_wal, state->position) - state->position) : -1;
    bool has_stopped = problem || refuse_failed_tables(state, NULL, NULL);
    *out = json_pack("{so ss sb sb so ss so so so so}", "database", json_of_text(state->database), "slot", state->slot,
                     "running", server.is_running, "stopped", has_stopped, "problem", json_of_text(problem), "lsn",
                     pg_lsn_format(state->position).text, "commit_time", json_of_commit_time(&state->last), "lag_bytes",
                     json_of_count(lag_bytes), "retained_wal_bytes",
                     json_of_count(slot->exists ? slot->retained_bytes : -1), "tables", list_tables(state));
    return PARKA_OK;
}

/* ---- Drop ---- */

static parka_status drop(mirror *m, json_t **out, parka_error *err) {
    const char *source, *database;
    TRY(load_state(m, err));
    parka_status rc = lock_lake(m, err);
    if (rc == PARKA_CONFLICT) return err_wrap(err, rc, "stop the mirror before you drop it");
    TRY(rc);

    /* Forgetting the slot of another server would leave it there, to hold back WAL for good. */
    TRY(load_state(m, err));
    TRY(server_connect(m, &source, &database, err));
    if (!text_equal(source, m->state.source))
        return err_set(err, PARKA_BAD_INPUT,
                       "the lake mirrors the database %s, and this is another database or cluster; if that one is gone "
                       "for good, remove %s/" MIRROR_FOLDER,
                       m->state.database, m->lake);

    TRY(server_drop_slot(m, err));
    TRY(mirror_state_remove(&m->home->env, err));
    *out = json_pack("{ss}", "slot", m->state.slot);
    return PARKA_OK;
}

parka_status mirror_act(mirror *m, json_t **out, parka_error *err) {
    static parka_status (*const actions[])(mirror *, json_t **, parka_error *) = {
        [PARKA_MIRROR_RUN] = run,       [PARKA_MIRROR_STATUS] = status, [PARKA_MIRROR_VERIFY] = mirror_verify,
        [PARKA_MIRROR_RESYNC] = resync, [PARKA_MIRROR_DROP] = drop,
    };
    *out = NULL;
    TRY(actions[m->options.action](m, out, err));
    return *out ? PARKA_OK : err_memory(err);
}
