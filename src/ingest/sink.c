#include "ingest/sink.h"

#include <stdarg.h>
#include <xxhash.h>

#include "column/batch.h"
#include "column/names.h"
#include "column/vector.h"
#include "health/rewrites.h"
#include "ingest/new_columns.h"
#include "input/ordering_type.h"
#include "table/checkpoint/checkpoint.h"
#include "table/checkpoint/staged_files.h"
#include "table/checkpoint/store.h"
#include "table/config/options.h"
#include "table/timeline/avro_models.h"
#include "write/creating.h"
#include "write/stage/convert.h"
#include "write/write.h"

#define MOST_CREATIONS 10 /* Tries to create the table, where each finds its folder taken. */

bool sink_proceeds(const ingest_sink *sink) {
    return !sink->options->proceed || sink->options->proceed(sink->options->user_data);
}

void sink_notice(const ingest_sink *sink, const char *format, ...) {
    parka_error notice;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(notice.message, sizeof notice.message, format, arguments);
    va_end(arguments);
    if (sink->options->on_notice) sink->options->on_notice(sink->options->user_data, notice.message);
}

void sink_report_lag(const ingest_sink *sink, int64_t lag) {
    parka_job_set(sink->options->job, sink->options->kafka ? PARKA_LAG_MESSAGES : PARKA_LAG_FILES, (double)lag);
}

void sink_tend(ingest_sink *sink, bool is_caught_up) {
    sink->has_begun = true;
    if (sink->options->once || sink->options->retry_quarantine) return;

    if (is_caught_up) {
        retry_succeeded(&sink->retry);
        parka_job_succeeded(sink->options->job, PARKA_PART_STORAGE); /* The caller may have had a failure of its own. */
    }
    if (sink->state) run_marker_keep(&sink->marker, &sink->table->env, sink->name);
    follow_up_retry(&sink->services, sink->table);
}

parka_status sink_look_at_table(ingest_sink *sink, parka_error *err) {
    const properties *options = &sink->table->options;
    tbl_state_release(sink->state);
    sink->state = NULL;
    sink->schema = (tbl_schema){0};
    arena_clear(&sink->look);
    parka_status rc = tbl_state_load(sink->table, false, &sink->state, err);
    if (rc != PARKA_NOT_FOUND) TRY(rc);

    layout_fields layout;
    TRY(table_layout_fields(sink->table, sink->state, &sink->look, &layout, err));
    sink->key_fields = layout.key;
    sink->partition_fields = layout.partition;
    sink->ordering_fields = layout.ordering;
    if (!sink->state) return PARKA_OK;

    const tbl_config *config = &sink->state->config;
    TRY(options_check(options, config, sink->has_begun, err));
    TRY(config_check_writable(config, err));
    TRY(schema_load(sink->state, TL_NOW, &sink->look, &sink->schema, err));

    const col_field *as_in_records;
    TRY(vector_as_lists(&sink->look, &sink->schema.user, &as_in_records, err));
    sink->schema.user = *as_in_records;
    return PARKA_OK;
}

static parka_status move_to(ingest_sink *sink, const char *position, parka_error *err) {
    mem_free(sink->position);
    sink->position = mem_strdup(sink->a.mem, position);
    return sink->position ? PARKA_OK : err_memory(err);
}

static parka_status read_checkpoint(ingest_sink *sink, parka_error *err) {
    const char *text = NULL;
    checkpoint stored;
    if (sink->state) TRY(checkpoint_store_find(sink->table, sink->state, sink->name, &sink->look, &text, err));
    if (!text) return PARKA_OK;

    parka_status rc = checkpoint_parse(text, &stored, err);
    if (!rc && strcmp(stored.source, sink->source) != 0) {
        rc =
            err_set(err, PARKA_BAD_INPUT, "the table's checkpoint '%s' is of %s, not of %s; give this one another name",
                    sink->name, stored.source, sink->source);
    }

    if (!rc && !staged_file_parse(text_or(json_text_at(stored.details, "draft"), ""), &sink->staged))
        rc = err_set(err, PARKA_CORRUPT, "the checkpoint '%s' was not stored by an ingest", sink->name);
    if (!rc && json_object_update(sink->details, stored.details)) rc = err_memory(err);
    if (!rc) rc = move_to(sink, stored.to, err);
    checkpoint_clear(&stored);
    return rc;
}

parka_status sink_turn_to(ingest_sink *sink, const char *name, const char *source, parka_error *err) {
    mem_free(sink->position);
    sink->position = NULL;
    sink->staged = (staged_file_id){0};
    json_object_clear(sink->details);

    sink->name = name;
    sink->source = source;
    sink->folder =
        arena_printf(&sink->a, STAGED_FILES_FOLDER "/%016" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)));
    return sink->folder ? read_checkpoint(sink, err) : err_memory(err);
}

parka_status sink_init(parka_table *table, const parka_open_options *open_options, const parka_ingest_options *options,
                       const char *source, ingest_sink *out, parka_error *err) {
    *out = (ingest_sink){table, options, .source = source, .a.mem = table->env.mem, .look.mem = table->env.mem};
    out->notices = NOTICE_LIST_INIT(table->env.mem);
    out->retry = (retry_policy){options->job, options->proceed, options->on_notice, .user_data = options->user_data};
    out->services = (follow_up){options->job, options->on_notice, .user_data = options->user_data};

    const char *beside = arena_printf(&out->a, "%s_quarantine", table->env.store->uri);
    out->bad = (quarantine){&table->env, text_or(options->quarantine_uri, beside), .open_options = open_options};
    out->details = json_object();
    return beside && out->details ? PARKA_OK : err_memory(err);
}

parka_status sink_load_checkpoint(ingest_sink *sink, parka_error *err) {
    quarantine_forget(&sink->bad);
    TRY(sink_look_at_table(sink, err));
    return sink_turn_to(sink, text_or(sink->options->name, sink->source), sink->source, err);
}

void sink_close(ingest_sink *sink) {
    run_marker_release(&sink->marker);
    notice_deliver(&sink->notices, NULL, NULL);
    quarantine_clear(&sink->bad);
    tbl_state_release(sink->state);
    mem_free(sink->position);
    json_decref(sink->details);
    arena_clear(&sink->look);
    arena_clear(&sink->a);
}

static parka_status staged_key(ingest_sink *sink, staged_file_id staged, const char **out, parka_error *err) {
    *out = arena_printf(&sink->look, "%s/%s" STAGED_SUFFIX, sink->folder, staged_file_format(staged).text);
    return *out ? PARKA_OK : err_memory(err);
}

/* Only the checkpoint's own staged file is delivered. Any other with a number up to the checkpoint's belongs to an
 * attempt that lost, since a winner's is delivered before the next commit is made. A higher number may be a running
 * ingest's. */
parka_status sink_recover(ingest_sink *sink, parka_error *err) {
    store *s = sink->table->env.store;
    store_listing files;
    if (!sink->position) return PARKA_OK;

    TRY(s->ops->list(s, sink->folder, false, &sink->look, &files, err));
    for (const store_entry *file = files.at; file < files.at + files.count; file++) {
        staged_file_id staged;
        const char *key;
        if (!text_ends(file->name, STAGED_SUFFIX) || !staged_file_parse(file->name, &staged)) continue;
        if (staged.number > sink->staged.number) continue;

        TRY(staged_key(sink, staged, &key, err));
        TRY(staged.token == sink->staged.token ? quarantine_deliver(&sink->bad, key, err)
                                               : s->ops->remove(s, key, false, err));
    }
    return PARKA_OK;
}

void sink_note_stop(ingest_sink *sink, const char *position) {
    (void)snprintf(sink->stopped_at, sizeof sink->stopped_at, "%s", position);
}

parka_status sink_reject(ingest_sink *sink, bad_record bad, parka_error *err) {
    bad.source = text_or(bad.source, sink->source);
    if (sink->options->on_error == PARKA_ON_ERROR_QUARANTINE) return quarantine_add(&sink->bad, &bad, err);

    sink_note_stop(sink, bad.position);
    return err_set(err, PARKA_BAD_INPUT, "%s: %s", bad.position, bad.reason);
}

parka_status sink_refuse_creating(const ingest_sink *sink, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "there is no table at %s, and no good row to take its columns from; create the table first",
                   sink->table->env.store->uri);
}

/* One reading of a load, which is the source of one write. If the pass shows that its schema was wrong, it cancels the
 * write and sets `outcome`. */
typedef struct {
    col_source source;
    bad_record_sink bad_records;
    ingest_sink *sink;
    ingest_load *load;
    staged_file_id staged;
    col_source *records;  /* As the load gives them. */
    new_columns *columns; /* The same, fitted to the table. */
    new_table made;
    enum {
        PASS_FINAL,       /* The write's own result stands. */
        PASS_AGAIN,       /* The load must be read again. */
        PASS_EMPTY,       /* There is no table, and no good row to create it from. */
        PASS_PLACE_TAKEN, /* Someone else created a table there meanwhile. */
    } outcome;
    uint64_t rows;
} ingest_pass;

/* Runs inside the write, after its last row and before its commit. */
static parka_status end_pass(ingest_pass *pass, parka_error *err) {
    const char *key;
    pass->rows = new_columns_rows(pass->columns);
    bool again = !new_columns_confirm(pass->columns), empty = pass->made.table && !pass->rows;
    if (!again && !empty) TRY(pass->load->seal(pass->load, pass->staged, &again, err));
    if (again || empty) {
        pass->outcome = empty ? PASS_EMPTY : PASS_AGAIN;
        return err_set(err, PARKA_CANCELLED, "the pass was given up");
    }

    TRY(staged_key(pass->sink, pass->staged, &key, err));
    return quarantine_stage(&pass->sink->bad, key, err);
}

static parka_status pass_next(col_source *source, col_array *batch, parka_error *err) {
    ingest_pass *pass = (ingest_pass *)source;
    parka_status rc = new_columns_next(pass->columns, batch, err);
    pass->load->reading_failed = rc != PARKA_OK;
    return rc || batch->length ? rc : end_pass(pass, err);
}

static parka_status pass_reject(bad_record_sink *bad_records, const col_array *batch, size_t row, const char *reason,
                                parka_error *err) {
    ingest_pass *pass = (ingest_pass *)((char *)bad_records - offsetof(ingest_pass, bad_records));
    bad_record_sink *own = &pass->load->bad_records;
    parka_status rc = own->reject(own, new_columns_reject(pass->columns, batch, row), row, reason, err);
    pass->load->reading_failed = rc != PARKA_OK;
    return rc;
}

/* A message may leave a column out. A file that does so is treated as the wrong file, as it is in an upsert. */
static parka_status check_file_columns(const ingest_sink *sink, const col_field *given, parka_error *err) {
    tbl_settings settings;
    const col_field *table = &sink->schema.user;
    TRY(options_settle(&sink->table->options, &sink->state->config, &settings, err));
    for (const col_field *column = table->children; column < table->children + table->num_children; column++) {
        if (col_field_find(given, column->name) != COL_ABSENT) continue;
        parka_status rc = stage_check_missing(&settings, column, given, err);
        if (rc) return err_wrap(err, PARKA_BAD_INPUT, "the file does not fit the table");
    }
    return PARKA_OK;
}

/* Opens the load. If a few bad values have made a new ordering column text, opens it again with a better type. */
static parka_status open_records(ingest_pass *pass, const col_field *table, parka_error *err) {
    ingest_sink *sink = pass->sink;
    TRY(pass->load->open(pass->load, table, &pass->records, err));
    if (!ordering_type_is_in_doubt(table, sink->ordering_fields, pass->records->schema)) return PARKA_OK;

    col_field *known;
    TRY(ARENA_NEW(&sink->look, known, 1, err));
    TRY(ordering_type_choose(&sink->look, table, sink->ordering_fields, pass->records, known, err));
    bool was_retyped = !col_same_type(known, pass->records->schema);
    col_source_free(pass->records);
    pass->records = NULL;
    quarantine_forget(&sink->bad);
    return pass->load->open(pass->load, was_retyped ? known : table, &pass->records, err);
}

/* `included` is as in column_plan, and lasts from pass to pass. */
static parka_status open_rows(ingest_pass *pass, buf *included, parka_error *err) {
    ingest_sink *sink = pass->sink;
    const text_list layout[] = {sink->key_fields, sink->partition_fields, sink->ordering_fields};
    column_plan plan = {.table = sink->state ? &sink->schema.user : NULL, .included = included};
    size_t count = layout[0].count + layout[1].count + layout[2].count;
    TRY(ARENA_NEW(&sink->look, plan.needed.at, count + 1, err));
    for (size_t i = 0; i < COUNT_OF(layout); i++) {
        for (size_t j = 0; j < layout[i].count; j++) plan.needed.at[plan.needed.count++] = layout[i].at[j];
    }

    TRY(open_records(pass, plan.table, err));
    TRY(col_bind_names(&sink->look, plan.table, (col_field *)pass->records->schema, err));

    /* The file of a quarantined line had every column that the table had then. */
    if (sink->options->folder && plan.table && !pass->load->is_excerpt)
        TRY(check_file_columns(sink, pass->records->schema, err));

    TRY(new_columns_open(pass->records, &plan, &pass->columns, err));
    pass->source =
        (col_source){.schema = new_columns_schema(pass->columns), .next = pass_next, .notices = &sink->notices};
    pass->bad_records.reject = pass_reject;
    return PARKA_OK;
}

static parka_status create_table(ingest_sink *sink, ingest_pass *pass, parka_error *err) {
    const col_field *given = pass->source.schema;
    bool has_column = false;
    for (size_t i = 0; i < given->num_children; i++) has_column |= creating_keeps(&given->children[i]);
    if (!has_column || !new_columns_rows(pass->columns)) {
        pass->outcome = PASS_EMPTY;
        return PARKA_CANCELLED;
    }

    parka_status rc = table_create_for_input(sink->table, given, &pass->made, &sink->state, err);
    if (rc == PARKA_EXISTS) pass->outcome = PASS_PLACE_TAKEN;
    return !rc || pass->made.table ? rc : err_wrap(err, rc, "the first rows of %s make no table", sink->source);
}

static parka_status format_checkpoint(const ingest_pass *pass, buf *out, parka_error *err) {
    const ingest_sink *sink = pass->sink;
    staged_file_name staged = staged_file_format(pass->staged);
    checkpoint range = {
        .source = sink->source, .from = sink->position, .to = text_or(pass->load->position, staged.text)};
    range.details = sink->details;
    out->size = 0;
    /* Stored checkpoints call the staged file "draft". */
    return json_put(range.details, "draft", json_string(staged.text)) ? checkpoint_format(&range, out, err)
                                                                      : err_memory(err);
}

static parka_status run_pass(ingest_pass *pass, buf *included, buf *text, parka_commit *out, parka_error *err) {
    ingest_sink *sink = pass->sink;
    quarantine_forget(&sink->bad);
    pass->load->reading_failed = false;

    TRY(sink_look_at_table(sink, err));
    parka_status rc = open_rows(pass, included, err);
    pass->load->reading_failed = rc != PARKA_OK;
    TRY(rc);

    if (!sink->state) TRY(create_table(sink, pass, err));
    TRY(format_checkpoint(pass, text, err));

    parka_write_options options = PARKA_WRITE_OPTIONS_INIT;
    options.mode = sink->state->config.key_fields.count ? PARKA_UPSERT : PARKA_APPEND;
    options.checkpoints = &(parka_option){sink->name, buf_text(text)};
    options.num_checkpoints = 1;
    options.unchanged_since = pass->load->unchanged_since;
    return write_rows(sink->table, sink->state, &write_local_steps, &pass->source, &pass->bad_records, &options, out,
                      err);
}

/* Moves the sink past a commit that has landed, delivers its bad records, and runs the table services. */
static parka_status follow_commit(const ingest_pass *pass, int64_t began_ms, parka_ingest_commit *made,
                                  parka_error *err) {
    ingest_sink *sink = pass->sink;
    const char *key;
    bool has_staged = sink->bad.rows.length > 0;

    made->num_quarantined = sink->bad.rows.length - sink->bad.num_released;
    made->num_records = pass->load->records ? pass->load->records : pass->rows + made->num_quarantined;
    made->lag = sink->totals.lag = pass->load->lag;
    sink->totals.num_commits++;
    sink->totals.num_records += made->num_records;
    sink->totals.num_quarantined += made->num_quarantined;
    parka_job_committed(sink->options->job, &made->commit, made->num_records, made->num_quarantined,
                        (double)(clock_steady_ms() - began_ms) / 1000);
    if (sink->has_begun) sink_report_lag(sink, made->lag);

    sink->staged = pass->staged;
    memcpy(sink->latest_commit.text, made->commit.requested_time, sizeof sink->latest_commit.text);
    quarantine_forget(&sink->bad);
    TRY(move_to(sink, pass->load->position ? pass->load->position : staged_file_format(pass->staged).text, err));
    TRY(staged_key(sink, pass->staged, &key, err));
    if (has_staged) TRY(quarantine_deliver(&sink->bad, key, err));

    made->commit.service_status = follow_up_commit(&sink->services, sink->table, made->commit.requested_time);
    rewrites_notice rewrites = rewrites_notice_after(sink->table, made->commit.requested_time);
    if (*rewrites.text) sink_notice(sink, "%s", rewrites.text);
    if (sink->has_begun) sink_tend(sink, true);
    if (sink->options->on_commit) sink->options->on_commit(sink->options->user_data, made);
    return PARKA_OK;
}

/* Whether the table has gained a constraint since the pass began, so that other records may be bad now. */
static bool missed_constraints(const ingest_sink *sink) {
    tbl_state *now = tbl_state_latest(sink->table);
    bool has_missed = now && sink->state && constraints_were_added(&sink->state->config.props, &now->config.props);
    tbl_state_release(now);
    return has_missed;
}

parka_status sink_commit(ingest_sink *sink, ingest_load *load, bool *out_committed, parka_error *err) {
    util_clock *clock = sink->table->env.clock;
    buf included = {.mem = sink->a.mem}, text = included;
    parka_ingest_commit made = {0};
    parka_status rc;
    unsigned creations = 0;
    int64_t began_ms = clock_steady_ms();
    ingest_pass pass;

    do {
        pass = (ingest_pass){.sink = sink, .load = load, .staged = {sink->staged.number + 1, clock->random(clock)}};
        rc = run_pass(&pass, &included, &text, &made.commit, err);
        if (rc && pass.made.table) {
            tbl_state_release(sink->state);
            sink->state = NULL;
        }
        if (rc == PARKA_CONFLICT && missed_constraints(sink)) pass.outcome = PASS_AGAIN;
        creating_end(&pass.made, &pass.source, rc);
        new_columns_free(pass.columns);
        col_source_free(pass.records);
    } while (pass.outcome == PASS_AGAIN || (pass.outcome == PASS_PLACE_TAKEN && ++creations < MOST_CREATIONS));

    notice_deliver(&sink->notices, sink->options->on_notice, sink->options->user_data);
    *out_committed = !rc;
    made.checkpoint = buf_text(&text);
    if (!rc) rc = follow_commit(&pass, began_ms, &made, err);
    else if (rc == PARKA_CONFLICT)
        err_prefix(err, rc, "is another ingest of %s running, or was the table restored?", sink->source);
    else if (pass.outcome == PASS_PLACE_TAKEN)
        rc = err_set(
            err, PARKA_CORRUPT,
            "%s/.hoodie is left of a table whose hoodie.properties is gone; put that back, or remove the folder",
            sink->table->env.store->uri);
    else if (pass.outcome == PASS_EMPTY) rc = PARKA_OK;

    buf_clear(&included);
    buf_clear(&text);
    return rc;
}
