#include "mirror/session.h"

#include "column/text/format.h"
#include "mirror/review.h"
#include "mirror/selection.h"
#include "mirror/server.h"
#include "mirror/target.h"

static parka_status take_option(mirror *m, const char *given, const char **stored, parka_error *err) {
    if (!given) return PARKA_OK;
    if (!text_is_utf8(span_of_text(given))) return err_set(err, PARKA_BAD_INPUT, "the option '%s' is not UTF-8", given);
    *stored = arena_strdup(&m->state.a, given);
    return *stored ? PARKA_OK : err_memory(err);
}

/* An option that is not given stays as it was, so that no later run can publish a column by forgetting to exclude it.
 */
static parka_status take_options(mirror *m, parka_error *err) {
    const parka_mirror_options *options = &m->options;
    mirror_state *state = &m->state;
    if (options->exclude && strcmp(options->exclude, state->excluded) != 0)
        TRY(selection_check_excluded(state, options->exclude, &m->catalog, err));

    state->keeps_changelog |= options->changelog;
    TRY(take_option(m, options->tables, &state->included, err));
    TRY(take_option(m, options->exclude, &state->excluded, err));
    TRY(take_option(m, options->publish, &state->publish, err));
    return take_option(m, options->catalog, &state->catalog, err);
}

/* One message has them all if they fit, and otherwise each gets a notice. */
static parka_status refuse_start(mirror *m, buf *faults, parka_error *err) {
    bool fit = faults->size < sizeof err->message * 3 / 4;
    buf joined = {.mem = faults->mem};
    size_t count = 0;
    for (const char *line = buf_text(faults), *end; (end = strchr(line, '\n')); line = end + 1) {
        int size = (int)(end - line);
        if (!fit) mirror_notice(m, "%.*s", size, line);
        if (fit || !count) buf_printf(&joined, "%s%.*s", count ? ". Also, " : "", size, line);
        count++;
    }

    if (!fit && count > 1) buf_printf(&joined, ". There are %zu more things to mend", count - 1);
    err_describe(err, PARKA_BAD_INPUT, "the mirror cannot start: %s", buf_text(&joined));
    buf_clear(&joined);
    return PARKA_BAD_INPUT;
}

static parka_status check_before_slot(mirror *m, parka_error *err) {
    buf faults = {.mem = mirror_mem(m)};
    parka_status rc = server_list_faults(m, &faults, err);
    if (!rc && !m->state.tables.count) rc = review_first_start(m, &faults, err);
    if (!rc) rc = buf_status(&faults, err);
    if (!rc && faults.size) rc = refuse_start(m, &faults, err);
    buf_clear(&faults);
    return rc;
}

/* The state names the slot before it is made, so no kill can leave a slot that nobody knows of. */
static parka_status make_slot(mirror *m, parka_error *err) {
    mirror_state *state = &m->state;
    TRY(check_before_slot(m, err));
    state->slot_id = mirror_random(m);
    state->last = (pg_transaction){0};
    for (size_t i = 0; i < state->tables.count; i++) {
        mirror_table *table = state->tables.at[i];
        table->copy.position = table->changelog.position = table->dropped_at = 0;
    }
    TRY(mirror_save(m, err));

    pg_lsn position;
    TRY(server_make_slot(m, &position, err));
    state->position = position;
    return mirror_save(m, err);
}

void session_resync(mirror *m, const char *patterns) {
    for (size_t i = 0; i < m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i];
        bool is_followed = table->phase <= TABLE_STOPPED && table->phase != TABLE_SKIPPED;
        if (!is_followed || !selection_matches(patterns, table->schema, table->name)) continue;

        table_forget_choices(table);
        table->was_resynced = true;
        table->changelog.position = 0;
        table_copy_again(m, table, "a resync was asked for");
    }
}

/* Sets the state's position to 0 if the slot is to be made anew. */
static parka_status check_stream(mirror *m, const char *source, bool may_restart, parka_error *err) {
    slot_facts slot;
    if (!m->state.position && (!m->state.tables.count || may_restart)) return PARKA_OK;
    TRY(server_examine_slot(m, &slot, err));
    parka_status rc = server_check_slot(m, source, &slot, err);

    /* Some faults show only in the stream, and so are known from the last run. */
    if (may_restart && (rc || m->state.failure || !m->catalog.publication_version)) {
        m->state.position = 0;
        return PARKA_OK;
    }
    return rc;
}

/* What has gone wrong before is told again, since this run's log may be the only one that is read. */
static void recall_troubles(mirror *m) {
    for (size_t i = 0; i < m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i];
        if (table->phase != TABLE_SKIPPED && !table_has_failed(table)) continue;
        mirror_notice(m, "%s is still %s: %s", table->label, table_phase_names[table->phase],
                      text_or(table->reason, ""));
        if (table_has_failed(table)) parka_job_stopped(table_job(m, table));
    }
}

parka_status session_begin(mirror *m, const char *resync, parka_error *err) {
    mirror_state *state = &m->state;
    parka_status rc = mirror_state_load(&m->home->env, state, err);
    if (rc == PARKA_NOT_FOUND && m->options.action == PARKA_MIRROR_RUN) {
        mirror_state_clear(state);
        rc = mirror_state_new(&m->home->env, state, err);
    }
    TRY(rc);

    const char *source, *database;
    bool changed;
    TRY(server_connect(m, &source, &database, err));
    TRY(pg_catalog_refresh(&m->control, state->slot, &m->catalog, &changed, err));
    TRY(check_stream(m, source, text_equal(resync, "*"), err));
    if (!text_equal(source, state->source)) selection_forget_ids(state);
    state->source = source;
    state->database = database;
    TRY(take_options(m, err));
    TRY(server_show_presence(m, err));

    if (resync) session_resync(m, resync);
    if (!state->position) TRY(make_slot(m, err));
    if (!m->retry.pauses.failures) recall_troubles(m);
    for (size_t i = 0; i < state->tables.count; i++) TRY(target_resume(m, state->tables.at[i], err));

    m->review_is_due = true;
    state->is_running = !m->options.once;
    state->failure = NULL;
    TRY(review_tables(m, err));
    return mirror_save(m, err);
}
