#include "ingest/supervisor.h"

#include <time.h>

#include "table/checkpoint/checkpoint.h"
#include "table/checkpoint/store.h"
#include "util/encoding/json.h"

/* ---- Running ---- */

static bool may_retry(const ingest_sink *sink, const parka_error *err) {
    if (sink->options->once || sink->options->retry_quarantine) return false;

    /* A conflict after a lost connection may be with our own commit or lock, whose answer never came. */
    return parka_error_is_temporary(err) || (err->code == PARKA_CONFLICT && sink->retry.pauses.failures);
}

/* The error's own message may quote a row, so it is not stored. */
static const char *storable_cause(ingest_sink *sink, const parka_error *err) {
    bool is_bad_record = *sink->stopped_at && strstr(err->message, sink->stopped_at);
    if (is_bad_record) return text_or(arena_printf(&sink->a, "bad input in %s", sink->stopped_at), "bad input");

    switch (err->code) {
    case PARKA_BAD_INPUT: return "bad input or a wrong setting";
    case PARKA_SCHEMA_MISMATCH: return "columns that do not fit the table";
    case PARKA_CONFLICT: return "a conflict with another writer";
    case PARKA_HISTORY_CLEANED: return "messages that were lost before they were read";
    case PARKA_UNSUPPORTED: return "something that parka does not support";
    case PARKA_CORRUPT: return "a damaged file of the table";
    case PARKA_NO_MEMORY: return "lack of memory";
    default: return "a failure of storage or of the source";
    }
}

static void record_end(ingest_sink *sink, parka_status rc, const parka_error *err) {
    for (parka_job_part part = 0; !rc && part <= PARKA_PART_SERVICES; part++)
        parka_job_succeeded(sink->options->job, part);

    /* A run that never read its source may not know its checkpoint's name. The loser of a race says nothing of the
     * winner, and a retry of bad records nothing of the source. */
    bool only_retries = sink->options->retry_quarantine && !sink->options->once;
    bool has_news = sink->has_begun && rc != PARKA_CONFLICT && !only_retries;
    if (has_news || sink->marker.lease)
        run_marker_end(&sink->marker, &sink->table->env, sink->name, rc ? storable_cause(sink, err) : NULL);
}

parka_status supervisor_run(ingest_sink *sink, source_run_fn *run, parka_error *err) {
    parka_status rc;
    for (;;) {
        rc = sink_load_checkpoint(sink, err);
        if (!rc) rc = sink_recover(sink, err);
        if (!rc) rc = run(sink, err);
        err->code = rc;

        /* The commit that was to end the run has failed, and the exit status has to say so. */
        if (!rc || !may_retry(sink, err) || !sink_proceeds(sink)) break;
        if (retry_wait(&sink->retry, PARKA_PART_STORAGE, err)) continue;
        rc = PARKA_OK;
        sink->has_begun = false; /* Storage is down, so asking it would only hold up the end. */
        run_marker_release(&sink->marker);
        break;
    }
    record_end(sink, rc, err);
    return rc;
}

/* ---- Status ---- */

static json_t *json_of_time(int64_t time_ms) {
    char text[32];
    struct tm parts;
    bool is_known = time_ms > 0 && gmtime_r(&(time_t){time_ms / 1000}, &parts) &&
                    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return json_of_text(is_known ? text : NULL);
}

static parka_status add_ingest(ingest_sink *sink, const char *name, int64_t lag, json_t **list, parka_error *err) {
    static const char *const kinds[] = {
        [RUN_IDLE] = "idle", [RUN_RUNNING] = "running", [RUN_STOPPED] = "stopped", [RUN_KILLED] = "killed"};
    run_state state;
    TRY(run_state_read(&sink->table->env, name, &sink->look, &state, err));

    const char *unit = lag < 0 ? NULL : sink->options->kafka ? "messages" : "files";
    *list = json_with_item(*list,
                           json_pack("{so ss so so so so}", "name", json_of_text(name), "state", kinds[state.kind],
                                     "stopped_at", json_of_time(state.stopped_ms), "cause", json_of_text(state.cause),
                                     "lag", json_of_count(lag), "lag_unit", json_of_text(unit)));
    return PARKA_OK;
}

/* Others store checkpoints too, but only an ingest names a staged file in its own. */
static bool is_of_an_ingest(const char *text) {
    checkpoint stored;
    bool has_staged_file = !checkpoint_parse(text, &stored, NULL) && json_object_get(stored.details, "draft");
    checkpoint_clear(&stored);
    return has_staged_file;
}

static parka_status add_every_ingest(ingest_sink *sink, json_t **list, parka_error *err) {
    properties checkpoints;
    TRY(checkpoint_store_list(sink->table, sink->state, &sink->look, &checkpoints, err));
    for (size_t i = 0; i < checkpoints.count; i++) {
        const char *name = checkpoints.at[i].key;
        bool is_wanted = !sink->options->name || !strcmp(sink->options->name, name);
        if (is_wanted && is_of_an_ingest(checkpoints.at[i].value)) TRY(add_ingest(sink, name, -1, list, err));
    }
    return PARKA_OK;
}

parka_status supervisor_status(ingest_sink *sink, int64_t lag, buf *out, parka_error *err) {
    json_t *list = json_array();
    parka_status rc = lag < 0 ? add_every_ingest(sink, &list, err) : add_ingest(sink, sink->name, lag, &list, err);
    if (!rc) return json_print_new(list, out, err);
    json_decref(list);
    return rc;
}
