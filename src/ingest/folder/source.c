#include "ingest/folder/source.h"

#include <assert.h>

#include "ingest/file_load.h"
#include "ingest/folder/new_files.h"
#include "input/files.h"
#include "util/vec.h"

enum { MOST_FILES = 1000, MOST_COPIES = 250 }; /* In one commit. Each private copy takes a descriptor. */

typedef struct {
    file_load reading;
    ingest_sink *sink;
    new_files listed;
    bool stopping;
    parka_error creation_failure; /* While there is no table: why the latest file could not create it. */

    /* Of the current commit. */
    VEC(new_file *) chosen;
    VEC(input_file) files; /* One for each chosen file. Its `lent` is ours to close. */
    buf entries;           /* Of the staged file. */
    size_t observed_bytes; /* Of the entries, before those of the chosen files. */
    const char *refusal;   /* Why the one chosen file is quarantined whole, or NULL. */
} folder_source;

static size_t count_chosen(const folder_source *source) { return source->chosen.count; }
static new_file *chosen_at(const folder_source *source, size_t index) {
    assert(index < source->chosen.count);
    return source->chosen.at[index];
}

static parka_status no_rows(col_source *source, col_array *batch, parka_error *err) {
    (void)source, (void)batch, (void)err;
    return PARKA_OK;
}

static void free_no_rows(col_source *source) { mem_free(source); }

/* The load of a file that is quarantined whole: no rows, and one bad record. */
static parka_status open_refused(folder_source *source, const col_field *known, col_source **out, parka_error *err) {
    const new_file *only = chosen_at(source, 0);
    char hash[32];
    (void)snprintf(hash, sizeof hash, WHOLE_FILE_KEY "%016" PRIx64, only->digest.hash);
    if (!known) return sink_refuse_creating(source->sink, err);
    TRY(MEM_NEW(source->sink->a.mem, *out, 1, err));
    **out = (col_source){.schema = known, .next = no_rows, .free = free_no_rows};
    return sink_reject(source->sink,
                       (bad_record){folder_record_label(source->sink), .position = only->file.name,
                                    .reason = source->refusal, .offset = -1, .key = span_of_text(hash)},
                       err);
}

/* Whether the part of a grown file that was ingested had no record, good or bad. */
static parka_status had_only_a_header(folder_source *source, const col_field *known, bool *out, parka_error *err) {
    enum { MOST_HEADER_BYTES = 1 << 20 };
    const new_file *grown = chosen_at(source, 0);
    const tbl_env *env = &source->sink->table->env;
    *out = false;
    if (grown->old_size > MOST_HEADER_BYTES) return PARKA_OK;

    input_file whole = {grown->file.path, .storage_options = source->sink->table->storage_options}, old = whole;
    files_request request = {.table_schema = known, .files = &old, .num_files = 1};
    buf bytes = {.mem = env->mem};
    col_source *rows = NULL;
    col_array batch = {0};
    parka_status rc = buf_extend(&bytes, grown->old_size) ? input_file_open(env->mem, &whole, err) : err_memory(err);
    if (!rc) rc = io_read(whole.input, 0, bytes.data, bytes.size, err);
    if (!rc) rc = io_open_span(env->mem, buf_span(&bytes), &old.lent, err);
    if (!rc) rc = files_open(env->mem, env->pool, &source->reading.input, &request, &rows, err);
    if (!rc) rc = rows->next(rows, &batch, err);
    *out = !rc && !batch.length;

    col_clear(&batch);
    col_source_free(rows);
    io_close(old.lent);
    input_file_close(&whole);
    buf_clear(&bytes);
    return rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED ? PARKA_OK : rc;
}

static parka_status open_files(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    folder_source *source = (folder_source *)load;
    if (source->refusal) return open_refused(source, known, out, err);

    bool is_all_new = !chosen_at(source, 0)->grew;
    if (!is_all_new) TRY(had_only_a_header(source, known, &is_all_new, err));
    if (!is_all_new) {
        return err_set(err, PARKA_BAD_INPUT,
                       "%s " GROWN_FILE_WORDS ", and its old rows must not be taken twice; remove it, and "
                       "put the new rows in a file of another name",
                       chosen_at(source, 0)->file.path);
    }
    return file_load_open(load, known, out, err);
}

/* Leaves the chosen files that have changed for the next round. */
static parka_status drop_changed(folder_source *source, bool *out_any, parka_error *err) {
    return new_files_drop_changed(&source->listed, source->chosen.at, count_chosen(source), out_any, err);
}

static parka_status seal_files(ingest_load *load, staged_file_id staged, bool *again, parka_error *err) {
    folder_source *source = (folder_source *)load;
    seen_files *seen = &source->listed.record.own;
    bool changed;
    *again = false;
    TRY(drop_changed(source, &changed, err));
    if (changed) return err_set(err, PARKA_BAD_INPUT, "a file changed while it was read");

    source->entries.size = 0;
    seen_files_put_observed(seen, &source->entries);
    source->observed_bytes = source->entries.size;
    for (size_t i = 0; i < count_chosen(source); i++) {
        seen_file entry = new_files_entry(&source->listed, chosen_at(source, i));
        seen_files_put_entry(&source->entries, &entry);
    }
    TRY(buf_status(&source->entries, err));
    return seen_files_stage(seen, staged, source->sink->staged, buf_span(&source->entries), err);
}

static void forget_chosen(folder_source *source) {
    for (size_t i = 0; i < source->files.count; i++) io_close(source->files.at[i].lent);
    VEC_RESET(&source->chosen);
    VEC_RESET(&source->files);
}

/* A copy of a chosen file waits until its original is committed, and is then recognised as a copy. */
static bool copies_a_chosen_file(const folder_source *source, const new_file *each) {
    for (size_t i = 0; i < count_chosen(source); i++) {
        if (chosen_at(source, i)->digest.content != each->digest.content) continue;
        seen_file original = new_files_entry(&source->listed, chosen_at(source, i));
        if (delivery_is_copy(&each->file, &original)) return true;
    }
    return false;
}

/* Chooses the files of the next commit, from `first` on: up to `most` of them, and about the memory limit in bytes. A
 * file that has grown goes alone. */
static parka_status choose_files(folder_source *source, size_t first, size_t most, parka_error *err) {
    new_files *listed = &source->listed;
    uint64_t bytes = 0;
    size_t copies = 0;
    forget_chosen(source);
    for (size_t i = first; i < listed->files.count && count_chosen(source) < most; i++) {
        new_file *each = &listed->files.at[i];
        input_file file = {each->file.path, .folder_bytes = (size_t)(each->file.name - each->file.path)};
        parka_status rc =
            VEC_RESERVE(&source->files, 1) ? new_files_examine(listed, each, &file.lent, err) : err_memory(err);
        bool is_left = rc || each->done || (each->grew && source->chosen.count) || copies_a_chosen_file(source, each);
        if (is_left) io_close(file.lent);
        TRY(rc);
        if (each->done) continue;
        if (is_left) break;

        VEC_PUSH(&source->chosen, each);
        VEC_PUSH(&source->files, file);
        bytes += each->file.size;
        copies += file.lent != NULL;
        if (each->grew || bytes >= mem_limit(source->sink->a.mem) || copies == MOST_COPIES) break;
    }

    source->reading.files = source->files.at;
    source->reading.num_files = count_chosen(source);
    source->sink->totals.lag = listed->waiting;
    sink_report_lag(source->sink, listed->waiting);
    source->reading.load.lag = listed->waiting - (int64_t)count_chosen(source);
    return VEC_STATUS(&source->chosen, err);
}

static parka_status commit_chosen(folder_source *source, const char *refusal, bool *committed, parka_error *err) {
    seen_files *seen = &source->listed.record.own;
    parka_error failure;
    source->refusal = refusal;
    TRY(sink_commit(source->sink, &source->reading.load, committed, err));
    if (!*committed) return PARKA_OK;

    for (size_t i = 0; i < count_chosen(source); i++) chosen_at(source, i)->done = true;
    source->listed.waiting = source->reading.load.lag;
    if (seen_files_tidy(seen, source->sink->staged, &failure))
        sink_notice(source->sink, "the record of ingested files was not merged: %s", failure.message);
    span taken = {source->entries.data + source->observed_bytes, source->entries.size - source->observed_bytes};
    return seen_files_accept(seen, taken, err);
}

static bool faults_are_in_files(const folder_source *source, parka_status rc) {
    return rc == PARKA_SCHEMA_MISMATCH ||
           ((rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED) && source->reading.load.reading_failed);
}

/* Deals with a single file that failed. It stops the ingest, or is quarantined whole, or has to wait until there is a
 * table. */
static parka_status handle_bad_file(folder_source *source, parka_status rc, bool *committed, parka_error *err) {
    const char *path = chosen_at(source, 0)->file.path;
    if (!strstr(err->message, path)) err_prefix(err, rc, "%s", path);
    if (source->sink->options->on_error != PARKA_ON_ERROR_QUARANTINE) {
        sink_note_stop(source->sink, chosen_at(source, 0)->file.name);
        return rc;
    }

    parka_error fault = *err;
    if (source->sink->state) return commit_chosen(source, fault.message, committed, err);
    source->creation_failure = fault;
    return PARKA_OK;
}

/* A stray README.txt must not be the file that gives a new table its columns. This moves the first file that has a
 * format's suffix before those that have none, and says whether it moved any. */
static bool put_data_first(folder_source *source, size_t first) {
    new_file *files = source->listed.files.at;
    size_t at = first, count = source->listed.files.count;
    if (input_format_of_name(chosen_at(source, 0)->file.name)) return false;
    while (at < count && (files[at].done || !input_format_of_name(files[at].file.name))) at++;
    if (at == count) return false;

    new_file data = files[at];
    memmove(files + first + 1, files + first, (at - first) * sizeof data);
    files[first] = data;
    return true;
}

/* After a failure, says whether a chosen file has changed, which would explain the failure. */
static bool has_changed(folder_source *source, parka_status rc) {
    bool changed = false;
    if (rc == PARKA_COMMIT_UNKNOWN) return false;
    for (size_t i = 0; i < count_chosen(source); i++) changed |= chosen_at(source, i)->done;
    return changed || (!drop_changed(source, &changed, NULL) && changed);
}

/* Commits all waiting files. Files that cannot be read together, as when their columns differ, are tried in halves. */
static parka_status take_new_files(folder_source *source, parka_error *err) {
    const new_file *files = source->listed.files.at;
    bool passed_over = false;
    source->creation_failure.code = PARKA_OK;
    for (size_t first = 0, most = MOST_FILES;;) {
        TRY(choose_files(source, first, most, err));
        size_t count = count_chosen(source);
        if (!count || (source->stopping = !sink_proceeds(source->sink))) return PARKA_OK;

        bool committed = false;
        parka_status rc = commit_chosen(source, NULL, &committed, err);
        if (rc && !committed && has_changed(source, rc)) continue;

        bool bad = !committed && faults_are_in_files(source, rc);
        most = bad && count > 1 ? count / 2 : MIN(2 * count, (size_t)MOST_FILES);
        if (bad && count > 1 && !source->sink->state && put_data_first(source, first)) most = 1;
        if (bad && count > 1) continue;

        if (!rc && !committed && source->sink->bad.rows.length)
            err_describe(&source->creation_failure, PARKA_BAD_INPUT, "%s has only bad records",
                         chosen_at(source, 0)->file.path);
        TRY(bad ? handle_bad_file(source, rc, &committed, err) : rc);

        /* Files that could not create the table get another chance once it exists. */
        first = committed && passed_over ? 0 : (size_t)(chosen_at(source, count - 1) - files) + 1;
        passed_over = !committed;
        if (committed) source->creation_failure.code = PARKA_OK;
    }
}

static void wait_until(folder_source *source, int64_t due_ms) {
    util_clock *clock = source->sink->table->env.clock;
    while (!source->stopping && !(source->stopping = !sink_proceeds(source->sink))) {
        sink_tend(source->sink, true);
        int64_t left_ms = due_ms - clock_steady_ms();
        if (left_ms <= 0) return;
        clock->sleep_us(clock, MIN(left_ms, SINK_NAP_MS) * 1000);
    }
}

static parka_status run_round(folder_source *source, parka_error *err) {
    ingest_sink *sink = source->sink;
    parka_status rc = new_files_list(&source->listed, false, err);
    if (!rc) rc = take_new_files(source, err);
    forget_chosen(source);
    if (!rc) rc = new_files_finish(&source->listed, err);
    notice_deliver(&sink->notices, sink->options->on_notice, sink->options->user_data);
    return rc;
}

static parka_status run_rounds(folder_source *source, parka_error *err) {
    const parka_ingest_options *options = source->sink->options;
    for (bool told = false; !source->stopping;) {
        int64_t began_ms = clock_steady_ms();
        TRY(run_round(source, err));
        if (source->creation_failure.code && !told) {
            parka_status rc = sink_refuse_creating(source->sink, err);
            err_prefix(err, rc, "%s", source->creation_failure.message);
            if (options->once) return rc;
            sink_notice(source->sink, "%s", err->message);
            told = true;
        }
        if (options->once) break;
        wait_until(source, began_ms + (int64_t)options->commit_every_ms);
    }
    return PARKA_OK;
}

static parka_status run_source(ingest_sink *sink, parka_error *err) {
    mem_pool *mem = sink->a.mem;
    folder_source source = {.sink = sink, .chosen.mem = mem, .files.mem = mem, .entries.mem = mem};
    parka_status rc = file_load_init(sink, &source.reading, err);
    source.reading.load.open = open_files;
    source.reading.load.seal = seal_files;

    if (!rc) rc = new_files_open(sink, &source.listed, err);
    if (!rc) sink_tend(sink, false);
    if (!rc) rc = sink_recover(sink, err);
    if (!rc) rc = run_rounds(&source, err);

    new_files_close(&source.listed);
    VEC_CLEAR(&source.chosen);
    VEC_CLEAR(&source.files);
    buf_clear(&source.entries);
    return rc;
}

/* The ingests of two folders that start at once both choose the checkpoint "folder". The one that loses would now
 * choose another, and can start again. */
static bool lost_to_another_folder(ingest_sink *sink) {
    if (sink->options->name || sink->totals.num_commits || strcmp(sink->name, FOLDER_SOURCE) != 0) return false;
    folder_record record = {0};
    bool is_open = !sink_look_at_table(sink, NULL) && !folder_record_open(sink, &record, NULL);
    folder_record_clear(&record);
    return is_open && strcmp(sink->name, FOLDER_SOURCE) != 0;
}

parka_status folder_source_run(ingest_sink *sink, parka_error *err) {
    parka_status rc = run_source(sink, err);
    return rc == PARKA_CONFLICT && lost_to_another_folder(sink) ? run_source(sink, err) : rc;
}

parka_status folder_source_lag(ingest_sink *sink, int64_t *out, parka_error *err) {
    new_files listed;
    parka_status rc = new_files_open(sink, &listed, err);
    if (!rc) rc = new_files_list(&listed, true, err);
    *out = listed.waiting;
    new_files_close(&listed);
    return rc;
}
