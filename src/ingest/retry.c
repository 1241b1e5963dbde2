#include "ingest/retry.h"

#include "ingest/folder/record.h"
#include "ingest/newer_rows.h"
#include "ingest/retry_batch.h"
#include "table/checkpoint/checkpoint.h"
#include "table/checkpoint/store.h"

enum { MOST_RECORDS = 50000, MOST_CONFLICTS = 10, MOST_NAMED = 20 };

#define SUPERSEDED                                                                                                     \
    "its key was written or deleted in the same commit or a later one; to apply it all the same, set its "             \
    "quarantined_at to now"

typedef struct {
    ingest_load load;
    ingest_sink *sink;
    const char *label; /* The records' source, as the quarantine has it. */
    retry_batch batch;
    buf own_writes; /* The tl_time of each commit so far. */
    size_t num_left;

    /* Of the pass. */
    arena pass;
    col_source source;
    col_source *rows;
    newer_rows newer;
    int64_t latest_ms; /* When the last of the records was quarantined. */
    uint64_t num_rows, num_failed, num_refused;
    col_array unsifted; /* The latest batch, if rows were held back from it. */
    buf kept_rows;      /* Then for each row that was not a uint32: its place there. */
    enum { PASS_GOES_ON, PASS_ALL_FAILED, PASS_NEEDS_FEWER } outcome;
} retrier;

static parka_status divert(void *context, bad_record *bad, bool *out_taken, parka_error *err) {
    retrier *r = context;
    quarantined_record *record = retry_batch_find(&r->batch, bad);
    *out_taken = record != NULL;
    bad->source = r->label;
    if (!record || record->fault) return PARKA_OK;

    r->num_failed++;
    record->fault = arena_strdup(&r->pass, bad->reason);
    return record->fault ? PARKA_OK : err_memory(err);
}

static parka_status reject_unsifted(retrier *r, const col_array *batch, size_t row, const char *reason,
                                    parka_error *err) {
    bad_record_sink *own = &r->batch.load->bad_records;
    r->num_refused++;
    return own->reject(own, batch, row, reason, err);
}

static parka_status reject_row(bad_record_sink *bad_records, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    retrier *r = (retrier *)bad_records;
    if (!r->unsifted.field) return reject_unsifted(r, batch, row, reason, err);
    return reject_unsifted(r, &r->unsifted, BUF_ITEMS(&r->kept_rows, uint32_t)[row], reason, err);
}

static parka_status give_up(retrier *r, int outcome, parka_error *err) {
    r->outcome = outcome;
    return err_set(err, PARKA_CANCELLED, "it does not read as one record");
}

/* A change from between the first and the last record's times is newer than some of them and older than others. */
static parka_status hold_back(retrier *r, col_array *batch, const int64_t *changed_ms, parka_error *err) {
    r->kept_rows.size = 0;
    for (size_t row = 0; row < batch->length; row++) {
        if (!changed_ms[row]) buf_put_le32(&r->kept_rows, (uint32_t)row);
        else if (changed_ms[row] < r->latest_ms) return give_up(r, PASS_NEEDS_FEWER, err);
        else TRY(reject_unsifted(r, batch, row, SUPERSEDED, err));
    }
    TRY(buf_status(&r->kept_rows, err));

    size_t kept = BUF_COUNT(&r->kept_rows, uint32_t);
    if (kept == batch->length) return PARKA_OK;
    r->unsifted = col_move(batch);
    TRY(col_init(r->pass.mem, r->unsifted.field, batch, err));
    return kept ? col_append_taken(batch, &r->unsifted, BUF_ITEMS(&r->kept_rows, uint32_t), kept, err) : PARKA_OK;
}

static parka_status next_rows(col_source *source, col_array *batch, parka_error *err) {
    retrier *r = (retrier *)((char *)source - offsetof(retrier, source));
    do {
        col_clear(&r->unsifted);
        col_clear(batch);
        TRY(r->rows->next(r->rows, batch, err));
        r->num_rows += batch->length;
        if (!batch->length || !r->newer.state) return PARKA_OK;

        int64_t *changed_ms;
        TRY(MEM_NEW(r->pass.mem, changed_ms, batch->length, err));
        parka_status rc = newer_rows_find(&r->newer, batch, changed_ms, err);
        if (!rc) rc = hold_back(r, batch, changed_ms, err);
        mem_free(changed_ms);
        TRY(rc);
    } while (!batch->length);
    return PARKA_OK;
}

static void free_rows(col_source *source) {
    retrier *r = (retrier *)((char *)source - offsetof(retrier, source));
    col_clear(&r->unsifted);
    col_source_free(r->rows);
    r->rows = NULL;
    newer_rows_clear(&r->newer);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    retrier *r = (retrier *)load;
    int64_t earliest_ms = INT64_MAX;
    arena_clear(&r->pass);
    r->latest_ms = 0;
    r->num_rows = r->num_failed = r->num_refused = 0;
    for (quarantined_record *record = r->batch.records; record < r->batch.records + r->batch.count; record++) {
        record->fault = NULL;
        earliest_ms = MIN(earliest_ms, record->time_us / 1000);
        r->latest_ms = MAX(r->latest_ms, record->time_us / 1000);
    }
    r->sink->bad.fixed_time_us = r->batch.records->time_us;

    load->is_excerpt = r->batch.load->is_excerpt;
    r->source = (col_source){.next = next_rows, .free = free_rows};
    *out = &r->source;
    TRY(r->batch.load->open(r->batch.load, known, &r->rows, err));
    r->source.schema = r->rows->schema;
    if (!r->sink->key_fields.count) return PARKA_OK;

    load->unchanged_since = &r->newer.snapshot;
    return newer_rows_open(r->sink, earliest_ms, &r->own_writes, &r->newer, err);
}

static parka_status seal_rows(ingest_load *load, staged_file_id staged, bool *again, parka_error *err) {
    retrier *r = (retrier *)load;
    retry_batch *batch = &r->batch;
    *again = false;
    if (batch->load->seal) TRY(batch->load->seal(batch->load, staged, again, err));
    if (*again) return PARKA_OK;

    /* A quote that is never closed swallows the next records, and a blank record gives no row. */
    size_t num_good = batch->count - r->num_failed;
    bool are_lines = !r->sink->options->topic && !batch->is_whole_file;
    if (!num_good) return give_up(r, PASS_ALL_FAILED, err);
    if (are_lines && r->num_rows - r->num_refused != num_good) return give_up(r, PASS_NEEDS_FEWER, err);

    if (r->newer.misses_deletes) {
        TRY(notice_add(&r->sink->notices, err,
                       "the table's history no longer shows every delete since the records were quarantined, so a "
                       "deleted key may have come back"));
    }
    load->records = batch->is_whole_file ? 0 : num_good;
    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->records[i].fault) TRY(quarantine_release(&r->sink->bad, batch->records[i].id, err));
    }
    return PARKA_OK;
}

static parka_status leave(retrier *r, const quarantined_record *record, const char *reason, parka_error *err) {
    if (r->num_left++ >= MOST_NAMED) return PARKA_OK;
    return notice_add(&r->sink->notices, err, "%s stays in the quarantine: %s", record->bad.position, reason);
}

/* Sets `out_failed` if the records fail as a whole, and `err` then says why. */
static parka_status try_records(retrier *r, quarantined_record *records, size_t count, bool *out_failed,
                                parka_error *err) {
    bool committed = false;
    r->outcome = PASS_GOES_ON;
    r->load.reading_failed = true;
    parka_status rc = retry_batch_fill(&r->batch, records, count, err);
    if (!rc) rc = sink_commit(r->sink, &r->load, &committed, err);
    if (committed) BUF_PUSH(&r->own_writes, r->sink->latest_commit);

    bool is_unreadable = (rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED) && r->load.reading_failed;
    bool needs_fewer = r->outcome == PASS_NEEDS_FEWER || (rc && r->batch.batch.is_too_large);
    *out_failed = !committed && (needs_fewer || rc == PARKA_SCHEMA_MISMATCH || is_unreadable);
    if (*out_failed) return PARKA_OK;
    if (r->outcome != PASS_ALL_FAILED) TRY(rc);

    for (size_t i = 0; i < count; i++) {
        if (records[i].fault) TRY(leave(r, &records[i], records[i].fault, err));
    }
    return buf_status(&r->own_writes, err);
}

/* Records that fail together are tried in halves. */
static parka_status try_all(retrier *r, quarantined_record *records, size_t count, parka_error *err) {
    retry_sort(records, count);
    for (size_t first = 0, most = MOST_RECORDS; first < count && sink_proceeds(r->sink);) {
        size_t some = retry_count_alike(records + first, MIN(most, count - first));
        bool failed;
        TRY(try_records(r, records + first, some, &failed, err));
        most = failed && some > 1 ? some / 2 : MIN(2 * most, (size_t)MOST_RECORDS);
        if (failed && some > 1) continue;

        if (failed) TRY(leave(r, &records[first], err->message, err));
        first += some;
    }
    return PARKA_OK;
}

/* A staged file that was delivered late would bring back a record that has gone in meanwhile. */
static parka_status recover_all(ingest_sink *sink, const char *source, parka_error *err) {
    properties stored;
    TRY(checkpoint_store_list(sink->table, sink->state, &sink->a, &stored, err));
    for (size_t i = 0; i < stored.count; i++) {
        checkpoint each;
        bool is_of_source = !checkpoint_parse(stored.at[i].value, &each, NULL) && !strcmp(each.source, source);
        checkpoint_clear(&each);
        if (!is_of_source) continue;
        TRY(sink_turn_to(sink, stored.at[i].key, source, err));
        TRY(sink_recover(sink, err));
    }
    return PARKA_OK;
}

static parka_status run_once(retrier *r, const char *source, parka_error *err) {
    ingest_sink *sink = r->sink;
    const char *name = arena_printf(&sink->a, "retry:%s", r->label);
    if (!name) return err_memory(err);
    TRY(sink_look_at_table(sink, err));
    TRY(recover_all(sink, source, err));
    TRY(sink_turn_to(sink, name, name, err));
    TRY(sink_recover(sink, err));

    arena a = {.mem = sink->a.mem};
    buf records = {.mem = a.mem};
    size_t num_others = 0;
    r->num_left = 0;
    parka_status rc = quarantine_read(&sink->bad, r->label, &a, &records, &num_others, err);
    if (!rc) rc = try_all(r, BUF_ITEMS(&records, quarantined_record), BUF_COUNT(&records, quarantined_record), err);
    if (!rc && num_others) {
        rc = notice_add(&sink->notices, err, "%zu quarantined records are of other sources than %s, and were not tried",
                        num_others, r->label);
    }
    buf_clear(&records);
    arena_clear(&a);
    return rc;
}

/* With no folder named, it is the table's first. */
static parka_status find_folder(ingest_sink *sink, parka_ingest_options *options, parka_error *err) {
    folder_record record = {0};
    parka_status rc = options->folder
                          ? folder_record_open(sink, &record, err)
                          : seen_files_load(&sink->table->env, sink->folder, sink->staged, &record.own, err);
    if (!rc && !options->folder) options->folder = arena_strdup(&sink->a, text_or(record.own.absolute_path, "."));
    folder_record_clear(&record);
    return rc || options->folder ? rc : err_memory(err);
}

static parka_status run(retrier *r, parka_ingest_options *options, parka_error *err) {
    ingest_sink *sink = r->sink;
    const char *source = sink->source;
    if (!options->topic) TRY(find_folder(sink, options, err));
    r->label = options->topic ? source : folder_record_label(sink);
    TRY(retry_batch_init(sink, &r->batch, err));

    parka_status rc = PARKA_CONFLICT;
    for (int tries = 0; rc == PARKA_CONFLICT && tries < MOST_CONFLICTS; tries++) rc = run_once(r, source, err);
    TRY(rc);
    sink->totals.num_records += r->num_left;
    sink->totals.num_quarantined += r->num_left;
    if (r->num_left <= MOST_NAMED) return PARKA_OK;
    return notice_add(&sink->notices, err, "%zu more records stay in the quarantine", r->num_left - MOST_NAMED);
}

parka_status retry_run(ingest_sink *sink, parka_error *err) {
    if (!sink->state) return PARKA_OK; /* Bad records make no table. */
    const parka_ingest_options *given = sink->options;
    const char *name = sink->name, *source = sink->source;
    parka_ingest_options options = *given;
    options.on_error = PARKA_ON_ERROR_QUARANTINE;

    buf empty = {.mem = sink->a.mem};
    retrier r = {{.bad_records.reject = reject_row, .open = open_rows, .seal = seal_rows},
                 sink,
                 .own_writes = empty,
                 .pass.mem = empty.mem,
                 .kept_rows = empty};
    sink->options = &options;
    sink->bad.divert = divert;
    sink->bad.divert_context = &r;
    parka_status rc = run(&r, &options, err);
    notice_deliver(&sink->notices, given->on_notice, given->user_data);

    retry_batch_clear(&r.batch);
    buf_clear(&r.own_writes);
    buf_clear(&r.kept_rows);
    arena_clear(&r.pass);
    sink->options = given;
    sink->bad.divert = NULL;
    sink->bad.fixed_time_us = 0;
    return rc ? rc : sink_turn_to(sink, name, source, err);
}
