#include "ingest/retry.h"

#include "ingest/folder/record.h"
#include "ingest/newer_rows.h"
#include "ingest/retry_batch.h"
#include "table/checkpoint/checkpoint.h"
#include "table/checkpoint/store.h"

enum {
    MOST_RECORDS = 50000, /* In one commit. */
    MOST_CONFLICTS = 10,
    MOST_NAMED = 20, /* Records that get a notice of their own when they stay. */
};

#define SUPERSEDED                                                                                                     \
    "its key was written or deleted in the same commit or a later one; to apply it all the same, set its "             \
    "quarantined_at to now"

typedef enum {
    PASS_GOES_ON,
    PASS_ALL_FAILED,
    PASS_NEEDS_FEWER, /* The records cannot be tried together. */
} pass_outcome;

/* Wraps the batch's load, and filters out the rows whose keys have changed since they were quarantined. */
typedef struct {
    ingest_load load;
    ingest_sink *sink;
    const char *label; /* The records' source, as the quarantine has it. */
    retry_batch batch;
    commit_times own_writes; /* Of this retry so far. */
    size_t num_left;         /* Records that stay in the quarantine. */

    /* Of the current pass. */
    arena pass;
    col_source source;
    col_source *rows;
    newer_rows newer;
    int64_t latest_ms;              /* When the last of the records was quarantined. */
    uint64_t num_rows, num_refused; /* Rows that were read, and those of them that were rejected. */
    uint64_t num_failed;            /* Records that have a fault. */
    col_array unfiltered;           /* The latest batch, if rows were filtered out of it. */
    vec_u32 kept_rows;              /* Then, for each row that was kept, its position there. */
    pass_outcome outcome;
} retrier;

/* A record that fails again is in the quarantine already, so it only gets its fault noted. */
static parka_status divert(void *context, bad_record *bad, bool *out_taken, parka_error *err) {
    retrier *retry = context;
    quarantined_record *record = retry_batch_find(&retry->batch, bad);
    *out_taken = record != NULL;
    bad->source = retry->label;
    if (!record || record->fault) return PARKA_OK;

    retry->num_failed++;
    record->fault = arena_strdup(&retry->pass, bad->reason);
    return record->fault ? PARKA_OK : err_memory(err);
}

static parka_status reject_unfiltered(retrier *retry, const col_array *batch, size_t row, const char *reason,
                                      parka_error *err) {
    bad_record_sink *own = &retry->batch.load->bad_records;
    retry->num_refused++;
    return own->reject(own, batch, row, reason, err);
}

static parka_status reject_row(bad_record_sink *bad_records, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    retrier *retry = (retrier *)bad_records;
    if (!retry->unfiltered.field) return reject_unfiltered(retry, batch, row, reason, err);
    return reject_unfiltered(retry, &retry->unfiltered, retry->kept_rows.at[row], reason, err);
}

static parka_status give_up(retrier *retry, pass_outcome outcome, parka_error *err) {
    retry->outcome = outcome;
    return err_set(err, PARKA_CANCELLED, "it does not read as one record");
}

/* Rejects the rows whose keys have changed. A change that lies between the first and the last record's times is newer
 * than some of the records and older than others, so those must be tried separately. */
static parka_status drop_superseded(retrier *retry, col_array *batch, const int64_t *changed_ms, parka_error *err) {
    VEC_RESET(&retry->kept_rows);
    for (size_t row = 0; row < batch->length; row++) {
        if (!changed_ms[row]) VEC_PUSH(&retry->kept_rows, (uint32_t)row);
        else if (changed_ms[row] < retry->latest_ms) return give_up(retry, PASS_NEEDS_FEWER, err);
        else TRY(reject_unfiltered(retry, batch, row, SUPERSEDED, err));
    }
    TRY(VEC_STATUS(&retry->kept_rows, err));

    size_t kept = retry->kept_rows.count;
    if (kept == batch->length) return PARKA_OK;
    retry->unfiltered = col_move(batch);
    TRY(col_init(retry->pass.mem, retry->unfiltered.field, batch, err));
    return kept ? col_append_taken(batch, &retry->unfiltered, retry->kept_rows.at, kept, err) : PARKA_OK;
}

static parka_status next_rows(col_source *source, col_array *batch, parka_error *err) {
    retrier *retry = (retrier *)((char *)source - offsetof(retrier, source));
    do {
        col_clear(&retry->unfiltered);
        col_clear(batch);
        TRY(retry->rows->next(retry->rows, batch, err));
        retry->num_rows += batch->length;
        if (!batch->length || !retry->newer.state) return PARKA_OK;

        int64_t *changed_ms;
        TRY(MEM_NEW(retry->pass.mem, changed_ms, batch->length, err));
        parka_status rc = newer_rows_find(&retry->newer, batch, changed_ms, err);
        if (!rc) rc = drop_superseded(retry, batch, changed_ms, err);
        mem_free(changed_ms);
        TRY(rc);
    } while (!batch->length);
    return PARKA_OK;
}

static void free_rows(col_source *source) {
    retrier *retry = (retrier *)((char *)source - offsetof(retrier, source));
    col_clear(&retry->unfiltered);
    col_source_free(retry->rows);
    retry->rows = NULL;
    newer_rows_clear(&retry->newer);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    retrier *retry = (retrier *)load;
    int64_t earliest_ms = INT64_MAX;
    arena_clear(&retry->pass);
    retry->latest_ms = 0;
    retry->num_rows = retry->num_failed = retry->num_refused = 0;

    for (quarantined_record *record = retry->batch.records; record < retry->batch.records + retry->batch.count;
         record++) {
        record->fault = NULL;
        earliest_ms = MIN(earliest_ms, record->time_us / 1000);
        retry->latest_ms = MAX(retry->latest_ms, record->time_us / 1000);
    }
    retry->sink->bad.fixed_time_us = retry->batch.records->time_us;

    load->is_excerpt = retry->batch.load->is_excerpt;
    retry->source = (col_source){.next = next_rows, .free = free_rows};
    *out = &retry->source;
    TRY(retry->batch.load->open(retry->batch.load, known, &retry->rows, err));
    retry->source.schema = retry->rows->schema;
    if (!retry->sink->key_fields.count) return PARKA_OK;

    load->unchanged_since = &retry->newer.snapshot;
    return newer_rows_open(retry->sink, earliest_ms, &retry->own_writes, &retry->newer, err);
}

static parka_status seal_rows(ingest_load *load, staged_file_id staged, bool *again, parka_error *err) {
    retrier *retry = (retrier *)load;
    retry_batch *batch = &retry->batch;
    *again = false;
    if (batch->load->seal) TRY(batch->load->seal(batch->load, staged, again, err));
    if (*again) return PARKA_OK;

    /* A quote that is never closed swallows the next records, and a blank record gives no row. */
    size_t num_good = batch->count - retry->num_failed;
    bool are_lines = !retry->sink->options->topic && !batch->is_whole_file;
    if (!num_good) return give_up(retry, PASS_ALL_FAILED, err);
    if (are_lines && retry->num_rows - retry->num_refused != num_good) return give_up(retry, PASS_NEEDS_FEWER, err);

    if (retry->newer.misses_deletes) {
        TRY(notice_add(&retry->sink->notices, err,
                       "the table's history no longer shows every delete since the records were quarantined, so a "
                       "deleted key may have come back"));
    }
    load->records = batch->is_whole_file ? 0 : num_good;
    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->records[i].fault) TRY(quarantine_release(&retry->sink->bad, batch->records[i].id, err));
    }
    return PARKA_OK;
}

static parka_status report_left(retrier *retry, const quarantined_record *record, const char *reason,
                                parka_error *err) {
    if (retry->num_left++ >= MOST_NAMED) return PARKA_OK;
    return notice_add(&retry->sink->notices, err, "%s stays in the quarantine: %s", record->bad.position, reason);
}

/* Tries to commit the records. Sets `out_failed` if they fail as a whole, and `err` then says why. */
static parka_status try_records(retrier *retry, quarantined_record *records, size_t count, bool *out_failed,
                                parka_error *err) {
    bool committed = false;
    retry->outcome = PASS_GOES_ON;
    retry->load.reading_failed = true;
    parka_status rc = retry_batch_fill(&retry->batch, records, count, err);
    if (!rc) rc = sink_commit(retry->sink, &retry->load, &committed, err);
    if (committed) VEC_PUSH(&retry->own_writes, retry->sink->latest_commit);

    bool is_unreadable = (rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED) && retry->load.reading_failed;
    bool needs_fewer = retry->outcome == PASS_NEEDS_FEWER || (rc && retry->batch.batch.is_too_large);
    *out_failed = !committed && (needs_fewer || rc == PARKA_SCHEMA_MISMATCH || is_unreadable);
    if (*out_failed) return PARKA_OK;
    if (retry->outcome != PASS_ALL_FAILED) TRY(rc);

    for (size_t i = 0; i < count; i++) {
        if (records[i].fault) TRY(report_left(retry, &records[i], records[i].fault, err));
    }
    return VEC_STATUS(&retry->own_writes, err);
}

/* Records that fail together are tried in halves. */
static parka_status try_all(retrier *retry, quarantined_record *records, size_t count, parka_error *err) {
    retry_sort(records, count);
    for (size_t first = 0, most = MOST_RECORDS; first < count && sink_proceeds(retry->sink);) {
        size_t some = retry_count_alike(records + first, MIN(most, count - first));
        bool failed;
        TRY(try_records(retry, records + first, some, &failed, err));
        most = failed && some > 1 ? some / 2 : MIN(2 * most, (size_t)MOST_RECORDS);
        if (failed && some > 1) continue;

        if (failed) TRY(report_left(retry, &records[first], err->message, err));
        first += some;
    }
    return PARKA_OK;
}

/* Delivers the staged files of every checkpoint of `source`. One that was delivered later would bring back a record
 * that has gone into the table meanwhile. */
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

static parka_status run_once(retrier *retry, const char *source, parka_error *err) {
    ingest_sink *sink = retry->sink;
    const char *name = arena_printf(&sink->a, "retry:%s", retry->label);
    if (!name) return err_memory(err);
    TRY(sink_look_at_table(sink, err));
    TRY(recover_all(sink, source, err));
    TRY(sink_turn_to(sink, name, name, err));
    TRY(sink_recover(sink, err));

    arena a = {.mem = sink->a.mem};
    quarantined_records records = {.mem = a.mem};
    size_t num_others = 0;
    retry->num_left = 0;
    parka_status rc = quarantine_read(&sink->bad, retry->label, &a, &records, &num_others, err);
    if (!rc) rc = try_all(retry, records.at, records.count, err);
    if (!rc && num_others) {
        rc = notice_add(&sink->notices, err, "%zu quarantined records are of other sources than %s, and were not tried",
                        num_others, retry->label);
    }
    VEC_CLEAR(&records);
    arena_clear(&a);
    return rc;
}

/* Finds the folder's checkpoint. If the user named no folder, sets `options->folder` to the one that the table took
 * files from first. */
static parka_status find_folder(ingest_sink *sink, parka_ingest_options *options, parka_error *err) {
    folder_record record = {0};
    parka_status rc = options->folder
                          ? folder_record_open(sink, &record, err)
                          : seen_files_load(&sink->table->env, sink->folder, sink->staged, &record.own, err);
    if (!rc && !options->folder) options->folder = arena_strdup(&sink->a, text_or(record.own.absolute_path, "."));
    folder_record_clear(&record);
    return rc || options->folder ? rc : err_memory(err);
}

static parka_status run(retrier *retry, parka_ingest_options *options, parka_error *err) {
    ingest_sink *sink = retry->sink;
    const char *source = sink->source;
    if (!options->topic) TRY(find_folder(sink, options, err));
    retry->label = options->topic ? source : folder_record_label(sink);
    TRY(retry_batch_init(sink, &retry->batch, err));

    parka_status rc = PARKA_CONFLICT;
    for (int tries = 0; rc == PARKA_CONFLICT && tries < MOST_CONFLICTS; tries++) rc = run_once(retry, source, err);
    TRY(rc);

    sink->totals.num_records += retry->num_left;
    sink->totals.num_quarantined += retry->num_left;
    if (retry->num_left <= MOST_NAMED) return PARKA_OK;
    return notice_add(&sink->notices, err, "%zu more records stay in the quarantine", retry->num_left - MOST_NAMED);
}

parka_status retry_run(ingest_sink *sink, parka_error *err) {
    if (!sink->state) return PARKA_OK; /* Bad records make no table. */
    const parka_ingest_options *given = sink->options;
    const char *name = sink->name, *source = sink->source;
    parka_ingest_options options = *given;
    options.on_error = PARKA_ON_ERROR_QUARANTINE;

    mem_pool *mem = sink->a.mem;
    retrier retry = {{.bad_records.reject = reject_row, .open = open_rows, .seal = seal_rows},
                     sink,
                     .own_writes.mem = mem,
                     .pass.mem = mem,
                     .kept_rows.mem = mem};

    sink->options = &options;
    sink->bad.divert = divert;
    sink->bad.divert_context = &retry;
    parka_status rc = run(&retry, &options, err);
    notice_deliver(&sink->notices, given->on_notice, given->user_data);

    retry_batch_clear(&retry.batch);
    VEC_CLEAR(&retry.own_writes);
    VEC_CLEAR(&retry.kept_rows);
    arena_clear(&retry.pass);
    sink->options = given;
    sink->bad.divert = NULL;
    sink->bad.fixed_time_us = 0;
    return rc ? rc : sink_turn_to(sink, name, source, err);
}
