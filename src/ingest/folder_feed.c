#include "ingest/folder_feed.h"

#include <limits.h>

#include "column/spell.h"
#include "format/text/sieve.h"
#include "ingest/files.h"
#include "ingest/folder_listing.h"
#include "ingest/seen_files.h"

enum { MOST_FILES = 1000 };

typedef struct {
    folder_file file;
    uint64_t hash;
    bool digested;
    bool grew; /* It starts with the bytes that were taken under its name. */
    bool done; /* For this round. */
} arrival;

typedef struct {
    ingest_load load;
    text_sieve sieve;
    ingest_sink *sink;
    seen_files seen;
    parka_input input;
    size_t root_bytes; /* Of a path, before the file's name. */
    buf restamped;     /* Entries of files that were touched or copied, for the next commit to store. */
    bool stopping;

    /* Of the round. */
    arena round;
    buf arrivals;
    int64_t waiting;
    parka_error unfounded; /* Why the latest file that could not make the table did not. */

    /* Of the commit. */
    buf chosen, paths, entries;
    col_source *rows;
    const char *refusal; /* Why the one chosen file is quarantined whole, or NULL. */
} folder_feed;

static size_t count_chosen(const folder_feed *feed) { return BUF_COUNT(&feed->chosen, arrival *); }
static arrival *chosen_at(const folder_feed *feed, size_t index) { return BUF_ITEMS(&feed->chosen, arrival *)[index]; }

/* Bad records wait in memory for the commit, so a file with too many is bad as a whole. */
static parka_status reject_at(folder_feed *feed, const char *position, span record, const char *reason,
                              parka_error *err) {
    const col_array *held = &feed->sink->bad.rows;
    bool quarantines = feed->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE;
    if (held->length % 64 == 63 && col_size_bytes(held) > MIN(mem_limit(feed->round.mem) / 4, UINT64_C(1) << 30))
        return err_set(err, PARKA_BAD_INPUT, "more records are bad than the memory limit can hold, as %s: %s", position,
                       reason);
    return sink_reject(
        feed->sink,
        (bad_record){
            .position = position + quarantines * feed->root_bytes, .reason = reason, .offset = -1, .record = record},
        err);
}

static parka_status reject_text(text_sieve *sieve, const char *name, uint64_t line, span record, const char *reason,
                                parka_error *err) {
    folder_feed *feed = (folder_feed *)((char *)sieve - offsetof(folder_feed, sieve));
    char position[PATH_MAX + 32];
    (void)snprintf(position, sizeof position, "%s, line %" PRIu64, name, line);
    return reject_at(feed, position, record, reason, err);
}

static parka_status reject_row(col_rejecter *rejecter, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    folder_feed *feed = (folder_feed *)rejecter;
    char position[PATH_MAX + 32];
    buf record = {.mem = feed->round.mem};
    feed->rows->locate(feed->rows, row, position, sizeof position);
    spell_json(&record, batch, row);
    parka_status rc = record.failed ? err_memory(err) : reject_at(feed, position, buf_span(&record), reason, err);
    buf_clear(&record);
    return rc;
}

static parka_status no_rows(col_source *source, col_array *batch, parka_error *err) {
    (void)source, (void)batch, (void)err;
    return PARKA_OK;
}

static void free_no_rows(col_source *source) { mem_free(source); }

static parka_status open_refused(folder_feed *feed, const col_field *known, col_source **out, parka_error *err) {
    const arrival *only = chosen_at(feed, 0);
    char hash[32];
    (void)snprintf(hash, sizeof hash, "xxh3:%016" PRIx64, only->hash);
    if (!known) return sink_refuse_founding(feed->sink, err);
    TRY(MEM_NEW(feed->round.mem, *out, 1, err));
    **out = (col_source){.schema = known, .next = no_rows, .free = free_no_rows};
    return sink_reject(
        feed->sink,
        (bad_record){.position = only->file.name, .reason = feed->refusal, .offset = -1, .key = span_of_text(hash)},
        err);
}

static parka_status open_files(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    folder_feed *feed = (folder_feed *)load;
    const tbl_env *env = &feed->sink->table->env;
    if (feed->refusal) return open_refused(feed, known, out, err);
    if (chosen_at(feed, 0)->grew) {
        return err_set(err, PARKA_BAD_INPUT,
                       "%s has grown since it was ingested, and its old rows must not be taken twice; remove it, and "
                       "put the new rows in a file of another name",
                       chosen_at(feed, 0)->file.path);
    }
    bool quarantines = feed->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE;
    files_request request = {
        .table_schema = known, .sieve = quarantines ? &feed->sieve : NULL, .notices = &feed->sink->notices};
    TRY(files_open(env->mem, env->pool, &feed->input, &request, out, err));
    feed->rows = *out;
    return PARKA_OK;
}

/* Leaves those that changed for the next round. */
static bool drop_changed(folder_feed *feed) {
    bool any = false;
    for (size_t i = 0; i < count_chosen(feed); i++) {
        if (!folder_file_is_unchanged(&chosen_at(feed, i)->file)) any = chosen_at(feed, i)->done = true;
    }
    return any;
}

static parka_status seal_files(ingest_load *load, draft_id draft, bool *again, parka_error *err) {
    folder_feed *feed = (folder_feed *)load;
    *again = false;
    if (drop_changed(feed)) return err_set(err, PARKA_BAD_INPUT, "a file changed while it was read");
    feed->entries.size = 0;
    buf_put_span(&feed->entries, buf_span(&feed->restamped));
    for (size_t i = 0; i < count_chosen(feed); i++) {
        const arrival *each = chosen_at(feed, i);
        seen_files_put_entry(&feed->entries, each->file.name,
                             &(seen_file){each->file.size, each->file.stamp, each->hash});
    }
    if (feed->entries.failed || feed->restamped.failed) return err_memory(err);
    return seen_files_draft(&feed->seen, draft, feed->sink->draft, buf_span(&feed->entries), err);
}

static parka_status digest(folder_feed *feed, arrival *each, parka_error *err) {
    seen_file *before;
    folder_digest found;
    TRY(seen_files_find(&feed->seen, each->file.name, &before, err));
    TRY(folder_file_digest(feed->round.mem, &each->file, before ? before->size : 0, &found, err));
    bool extends = before && before->size <= each->file.size && before->hash == found.prefix_hash;
    bool same = found.ready && extends && before->size == each->file.size;
    each->digested = true;
    each->hash = found.hash;
    each->grew = extends;
    each->done = !found.ready || same;
    if (!same) return PARKA_OK;
    before->stamp = each->file.stamp;
    if (feed->restamped.size < mem_limit(feed->round.mem) / 16)
        seen_files_put_entry(&feed->restamped, each->file.name, before);
    return PARKA_OK;
}

static parka_status take_listed(void *context, const folder_file *file, parka_error *err) {
    folder_feed *feed = context;
    seen_file *before;
    TRY(seen_files_find(&feed->seen, file->name, &before, err));
    if (before && before->stamp == file->stamp) return PARKA_OK;
    arrival listed = {.file = *file};
    if (!(listed.file.path = arena_strdup(&feed->round, file->path))) return err_memory(err);
    feed->root_bytes = (size_t)(file->name - file->path);
    listed.file.name = listed.file.path + feed->root_bytes;
    if (before) TRY(digest(feed, &listed, err));
    if (!listed.done) BUF_PUSH(&feed->arrivals, listed);
    return buf_status(&feed->arrivals, err);
}

static int order_oldest_first(const void *left, const void *right) {
    const folder_file *a = left, *b = right;
    return a->modified_ns == b->modified_ns ? strcmp(a->name, b->name) : a->modified_ns < b->modified_ns ? -1 : 1;
}

static parka_status list_arrivals(folder_feed *feed, parka_error *err) {
    arena_clear(&feed->round);
    feed->arrivals.size = 0;
    TRY(folder_walk(feed->round.mem, feed->sink->options->folder, take_listed, feed, err));
    sort_items(feed->arrivals.data, BUF_COUNT(&feed->arrivals, arrival), sizeof(arrival), order_oldest_first);
    feed->sink->totals.lag = feed->waiting = (int64_t)BUF_COUNT(&feed->arrivals, arrival);
    return PARKA_OK;
}

/* The next files from `first` on, up to `most` of them and about the memory limit in bytes. */
static parka_status choose_files(folder_feed *feed, size_t first, size_t most, parka_error *err) {
    uint64_t bytes = 0;
    feed->chosen.size = feed->paths.size = 0;
    for (size_t i = first; i < BUF_COUNT(&feed->arrivals, arrival) && count_chosen(feed) < most; i++) {
        arrival *each = &BUF_ITEMS(&feed->arrivals, arrival)[i];
        if (!each->digested) TRY(digest(feed, each, err));
        if (each->done) continue;
        if (each->grew && feed->chosen.size) break;
        buf_put(&feed->chosen, &each, sizeof(arrival *));
        BUF_PUSH(&feed->paths, each->file.path);
        bytes += each->file.size;
        if (each->grew || bytes >= mem_limit(feed->round.mem)) break;
    }
    feed->input.paths = BUF_ITEMS(&feed->paths, const char *);
    feed->input.num_paths = count_chosen(feed);
    feed->load.lag = feed->waiting - (int64_t)count_chosen(feed);
    return feed->chosen.failed || feed->paths.failed ? err_memory(err) : PARKA_OK;
}

static parka_status commit_chosen(folder_feed *feed, const char *refusal, bool *committed, parka_error *err) {
    parka_error failure;
    feed->refusal = refusal;
    TRY(sink_commit(feed->sink, &feed->load, committed, err));
    if (!*committed) return PARKA_OK;
    for (size_t i = 0; i < count_chosen(feed); i++) chosen_at(feed, i)->done = true;
    feed->waiting = feed->load.lag;
    feed->restamped.size = 0;
    if (seen_files_tidy(&feed->seen, feed->sink->draft, &failure))
        sink_notice(feed->sink, "the record of ingested files was not merged: %s", failure.message);
    return seen_files_accept(&feed->seen, buf_span(&feed->entries), err);
}

static bool blames_files(const folder_feed *feed, parka_status rc) {
    return rc == PARKA_SCHEMA_MISMATCH ||
           ((rc == PARKA_BAD_INPUT || rc == PARKA_UNSUPPORTED) && feed->load.reading_failed);
}

/* One file that failed stops the ingest, or is quarantined whole, or has to wait until there is a table. */
static parka_status settle_bad_file(folder_feed *feed, parka_status rc, bool *committed, parka_error *err) {
    if (rc == PARKA_SCHEMA_MISMATCH) err_prefix(err, rc, "%s", chosen_at(feed, 0)->file.path);
    if (feed->sink->options->on_error != PARKA_ON_ERROR_QUARANTINE) return rc;
    parka_error fault = *err;
    if (feed->sink->state) return commit_chosen(feed, fault.message, committed, err);
    feed->unfounded = fault;
    return PARKA_OK;
}

/* Files that cannot be read together, as when their columns differ, are tried in halves. */
static parka_status take_arrivals(folder_feed *feed, parka_error *err) {
    const arrival *arrivals = BUF_ITEMS(&feed->arrivals, arrival);
    bool passed_over = false;
    feed->unfounded.code = PARKA_OK;
    for (size_t first = 0, most = MOST_FILES;;) {
        TRY(choose_files(feed, first, most, err));
        size_t count = count_chosen(feed);
        if (!count || (feed->stopping = !sink_proceeds(feed->sink))) return PARKA_OK;
        bool committed = false;
        parka_status rc = commit_chosen(feed, NULL, &committed, err);
        if (rc && !committed && drop_changed(feed)) continue;
        bool bad = !committed && blames_files(feed, rc);
        most = bad && count > 1 ? count / 2 : MIN(2 * count, (size_t)MOST_FILES);
        if (bad && count > 1) continue;
        if (!rc && !committed && feed->sink->bad.rows.length)
            err_describe(&feed->unfounded, PARKA_BAD_INPUT, "%s has only bad records", chosen_at(feed, 0)->file.path);
        TRY(bad ? settle_bad_file(feed, rc, &committed, err) : rc);
        first = committed && passed_over ? 0 : (size_t)(chosen_at(feed, count - 1) - arrivals) + 1;
        passed_over = !committed;
        if (committed) feed->unfounded.code = PARKA_OK;
    }
}

static void wait_until(folder_feed *feed, int64_t due_ms) {
    util_clock *clock = feed->sink->table->env.clock;
    while (!feed->stopping && !(feed->stopping = !sink_proceeds(feed->sink))) {
        int64_t left_ms = due_ms - clock_steady_ms();
        if (left_ms <= 0) return;
        clock->sleep_us(clock, MIN(left_ms, SINK_NAP_MS) * 1000);
    }
}

static parka_status run_rounds(folder_feed *feed, parka_error *err) {
    const parka_ingest_options *options = feed->sink->options;
    for (bool told = false; !feed->stopping;) {
        int64_t began_ms = clock_steady_ms();
        TRY(list_arrivals(feed, err));
        TRY(take_arrivals(feed, err));
        if (feed->unfounded.code && !told) {
            parka_status rc = sink_refuse_founding(feed->sink, err);
            err_prefix(err, rc, "%s", feed->unfounded.message);
            if (options->once) return rc;
            sink_notice(feed->sink, "%s", err->message);
            told = true;
        }
        if (options->once) break;
        wait_until(feed, began_ms + (int64_t)options->commit_every_ms);
    }
    return PARKA_OK;
}

static parka_status feed_open(ingest_sink *sink, folder_feed *out, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    buf empty = {.mem = sink->a.mem};
    *out = (folder_feed){.load = {.rejecter.reject = reject_row, .open = open_files, .seal = seal_files},
                         .sieve.reject = reject_text,
                         .sink = sink,
                         .input = PARKA_INPUT_INIT,
                         .round.mem = empty.mem};
    out->restamped = out->arrivals = out->chosen = out->paths = out->entries = empty;
    if (strstr(options->folder, "://"))
        return err_set(err, PARKA_UNSUPPORTED, "files are ingested from a local folder only, not from %s",
                       options->folder);
    parka_option *given;
    size_t count = options->num_file_options;
    TRY(ARENA_NEW(&sink->a, given, count + 1, err));
    for (size_t i = 0; i < count; i++) given[i] = options->file_options[i];
    if (options->format) given[count++] = (parka_option){"format", options->format};
    out->input.file_options = given;
    out->input.num_file_options = count;
    TRY(text_options_parse(&out->round, given, count, &(text_options){0}, err)); /* Or the files would be blamed. */
    return seen_files_load(&sink->table->env, sink->folder, sink->draft, &out->seen, err);
}

static void feed_close(folder_feed *feed) {
    buf *buffers[] = {&feed->restamped, &feed->arrivals, &feed->chosen, &feed->paths, &feed->entries};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    seen_files_clear(&feed->seen);
    arena_clear(&feed->round);
}

parka_status folder_feed_run(ingest_sink *sink, parka_error *err) {
    folder_feed feed;
    parka_status rc = feed_open(sink, &feed, err);
    if (!rc) rc = run_rounds(&feed, err);
    feed_close(&feed);
    return rc;
}

parka_status folder_feed_lag(ingest_sink *sink, int64_t *out, parka_error *err) {
    folder_feed feed;
    parka_status rc = feed_open(sink, &feed, err);
    if (!rc) rc = list_arrivals(&feed, err);
    *out = feed.waiting;
    feed_close(&feed);
    return rc;
}
