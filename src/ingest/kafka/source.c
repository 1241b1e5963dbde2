#include "ingest/kafka/source.h"

#include "ingest/kafka/continuity.h"
#include "ingest/kafka/deferral.h"
#include "util/budget.h"

/* How often the topic is asked for new partitions: at each commit, but within these bounds. */
enum { LEAST_LOOK_MS = 1000, MOST_LOOK_MS = 10000 };
/* After a pause this long between polls the topic may have been made anew, with no error to say so. */
enum { LONG_PAUSE_MS = 500 };
#define MOST_STORED_BYTES ((uint64_t)1 << 30)

typedef struct {
    ingest_sink *sink;
    kafka_client client;
    kafka_offsets offsets;
    kafka_batch batch;
    buf formatted; /* The offsets, for the checkpoint. */

    /* By clock_steady_ms. */
    int64_t now_ms;
    int64_t heard_ms; /* When Kafka last sent anything, moved on by the time that commits took. */
    int64_t asked_ms; /* When we last asked the user whether to proceed. */
    int64_t polled_ms;
    int64_t commit_due_ms, look_due_ms;

    bool unplaced;   /* The latest look at the topic could not place every partition. */
    bool was_placed; /* Some look could. */
    bool stopping;
    bool was_at_end, has_timed_poll; /* Of the latest poll. */
    bool must_recheck;               /* What is being fetched may not follow what has been read. */
    bool has_split;                  /* The latest commit left messages out for their size. */
} kafka_source;

/* Asks for the topic to be checked again after trouble or a long pause. A pause does not count while the reader is
 * behind, since a check throws away what has been fetched ahead. */
static void time_poll(kafka_source *source) {
    int64_t now_ms = clock_steady_ms();
    source->must_recheck |=
        source->client.was_troubled || (source->was_at_end && now_ms - source->polled_ms > LONG_PAUSE_MS);
    source->polled_ms = now_ms;
    source->has_timed_poll = true;
}

static parka_status take_event(void *context, const kafka_event *event, parka_error *err) {
    kafka_source *source = context;
    kafka_offsets *offsets = &source->offsets;
    if (!source->has_timed_poll) time_poll(source);
    if (source->must_recheck || (size_t)event->partition >= offsets_count(offsets)) return PARKA_OK;
    kafka_offset *cursor = offsets_at(offsets, (size_t)event->partition);
    if (!cursor->placed) return PARKA_OK;
    source->heard_ms = source->now_ms;

    bool answered = event->kind != KAFKA_OUT_OF_RANGE;
    if (answered && event->offset > cursor->next)
        TRY(continuity_check_gap(offsets, (size_t)event->partition, event->offset, &answered, err));
    source->must_recheck = !answered;
    if (!answered) return PARKA_OK;

    if (event->kind == KAFKA_AT_END) {
        /* This offset lies past the markers and aborted messages of transactions. Storing it ensures that their expiry
         * is not mistaken for a loss. */
        cursor->next = MAX(cursor->next, event->offset);
    } else if (event->offset >= cursor->next) {
        TRY(kafka_batch_add(&source->batch, event, err));
        cursor->next = event->offset + 1;
        cursor->mark_offset = event->offset;
        cursor->mark = event->digest;
        cursor->latest_ms = event->time_ms;
        cursor->sure_ms = MAX(cursor->sure_ms, MIN(event->time_ms, offsets->now_ms));
    }
    cursor->at_end = event->kind == KAFKA_AT_END;
    cursor->caught_up |= cursor->at_end || cursor->next >= cursor->end;
    return PARKA_OK;
}

static parka_status commit_batch(kafka_source *source, bool is_last, parka_error *err) {
    ingest_sink *sink = source->sink;
    kafka_batch *batch = &source->batch;
    bool committed = false;
    source->formatted.size = 0;
    offsets_format(&source->offsets, &source->formatted);
    batch->failed_message = COL_ABSENT;
    batch->is_too_large = false;
    batch->load.position = buf_text(&source->formatted);
    batch->load.records = batch->records;
    batch->load.lag = sink->totals.lag = offsets_lag(&source->offsets);
    TRY(buf_status(&source->formatted, err));
    if (!batch->records) kafka_batch_reset(batch);

    bool has_moved = batch->records || source->offsets.has_lost || !text_equal(batch->load.position, sink->position);
    if (!source->was_placed || !has_moved) return PARKA_OK;

    TRY(continuity_store(&source->offsets, err));
    parka_status rc = sink->state || batch->rows ? sink_commit(sink, &batch->load, &committed, err) : PARKA_OK;
    if (committed) {
        kafka_batch_reset(batch);
        source->offsets.has_lost = false;
    }

    if (rc || committed) return rc;
    sink->totals.lag += (int64_t)batch->records;
    return batch->records && (is_last || kafka_batch_is_full(batch)) ? sink_refuse_creating(sink, err) : PARKA_OK;
}

/* Defers half of the messages, since the stored values that their gaps need do not fit in memory together. */
static parka_status split_batch(kafka_source *source, parka_error *err) {
    kafka_batch *batch = &source->batch;
    size_t middle = 0, deferred;
    for (size_t left = batch->records / 2; left; middle++) {
        const batch_message *entry = kafka_batch_message(batch, middle);
        left -= !entry->deferred && !entry->is_old_key;
    }
    TRY(deferral_cut(batch, &source->offsets, middle, true, &deferred, err));

    if (!deferred) batch->most_stored_bytes = SIZE_MAX;
    batch->most_gaps = MAX(MIN(batch->most_gaps, batch->num_gaps) / 2, (size_t)1);
    source->has_split |= deferred > 0;
    return PARKA_OK;
}

/* Commits the batch. `rc` is the outcome of gathering it. A bad message stops the ingest, but what came before it is
 * still committed, and `err` then describes the earliest bad message. */
static parka_status commit(kafka_source *source, parka_status rc, parka_error *err) {
    kafka_batch *batch = &source->batch;
    bool is_last = !rc && source->sink->options->once && !source->stopping && offsets_caught_up(&source->offsets);
    size_t deferred;
    source->has_split = false;
    batch->most_stored_bytes = MIN(budget_kafka_messages(batch->lines.mem), MOST_STORED_BYTES);
    TRY(deferral_cut(batch, &source->offsets, COL_ABSENT, kafka_batch_is_full(batch), &deferred, err));

    for (;;) {
        parka_error failure;
        parka_status outcome = commit_batch(source, is_last && !rc && !deferred, &failure);
        if (outcome && batch->is_too_large) {
            TRY(split_batch(source, err));
            continue;
        }

        bool has_failed_message = outcome && batch->failed_message != COL_ABSENT;
        if (has_failed_message || (outcome && !rc)) rc = err_set(err, outcome, "%s", failure.message);
        if (!has_failed_message) break;
        TRY(deferral_cut(batch, &source->offsets, batch->failed_message, false, &deferred, err));
        if (!deferred) break;
    }

    /* The limit that split_batch lowered recovers slowly. */
    if (!source->has_split && batch->most_gaps < SIZE_MAX / 2) batch->most_gaps += batch->most_gaps / 4 + 1;
    if (!offsets_are_placed(&source->offsets)) source->look_due_ms = 0;
    return rc;
}

static void read_clocks(kafka_source *source) {
    util_clock *clock = source->sink->table->env.clock;
    source->now_ms = clock_steady_ms();
    source->offsets.now_ms = clock->now_ms(clock);
}

static parka_status look_at_topic(kafka_source *source, parka_error *err) {
    int64_t every_ms = MAX(LEAST_LOOK_MS, MIN((int64_t)source->sink->options->commit_every_ms, MOST_LOOK_MS));
    int64_t began_ms = clock_steady_ms();
    TRY(offsets_place(&source->offsets, err));
    source->unplaced = !offsets_are_placed(&source->offsets);
    read_clocks(source);
    source->polled_ms += source->now_ms - began_ms;
    source->look_due_ms = source->now_ms + (source->unplaced ? 2 * SINK_NAP_MS : every_ms);
    if (!source->was_placed && !source->unplaced) source->heard_ms = source->now_ms;
    source->was_placed |= !source->unplaced;
    return PARKA_OK;
}

static parka_status poll_topic(kafka_source *source, int wait_ms, parka_error *err) {
    kafka_offsets *offsets = &source->offsets;
    source->has_timed_poll = false;
    TRY(kafka_poll(&source->client, wait_ms, take_event, source, err));
    if (!source->has_timed_poll) time_poll(source);
    source->polled_ms = clock_steady_ms();
    if (source->must_recheck && !source->unplaced) source->look_due_ms = 0;
    if (source->must_recheck) offsets_unplace(offsets);
    source->must_recheck = false;

    source->was_at_end = true;
    for (size_t i = 0; i < offsets_count(offsets); i++) {
        kafka_offset *cursor = offsets_at(offsets, i);
        bool is_at_end = cursor->placed && cursor->at_end && !source->client.is_troubled;
        if (is_at_end) offsets_note_sure(offsets, cursor);
        source->was_at_end &= is_at_end;
    }
    return PARKA_OK;
}

/* Whether deferred messages are still being fetched again. A commit before they are back would defer their partners in
 * turn. */
static bool is_rereading(const kafka_source *source) {
    for (size_t i = 0; !source->unplaced && i < offsets_count(&source->offsets); i++) {
        const kafka_offset *cursor = offsets_at(&source->offsets, i);
        if (cursor->next < cursor->reached && !cursor->at_end) return true;
    }
    return false;
}

static parka_status check_max_wait(const kafka_source *source, parka_error *err) {
    if (!source->sink->options->once || source->now_ms - source->heard_ms <= source->client.max_wait_ms)
        return PARKA_OK;
    return err_set(err, PARKA_IO, "Kafka at %s has sent nothing for %" PRId64 " ms (socket.timeout.ms)%s%s",
                   source->sink->options->kafka, source->client.max_wait_ms,
                   *source->client.trouble.message ? ": " : "", source->client.trouble.message);
}

static parka_status take_messages(kafka_source *source, parka_error *err) {
    if (source->now_ms >= source->look_due_ms) TRY(look_at_topic(source, err));
    if (source->sink->options->once && offsets_caught_up(&source->offsets)) return PARKA_OK;
    int64_t wait_ms = MAX(0, MIN(source->commit_due_ms - source->now_ms, SINK_NAP_MS));
    TRY(poll_topic(source, is_rereading(source) ? SINK_NAP_MS : (int)wait_ms, err));
    return check_max_wait(source, err);
}

static void report(kafka_source *source) {
    ingest_sink *sink = source->sink;
    bool is_reading = !source->unplaced && !source->client.is_troubled;
    int64_t lag = source->was_placed ? offsets_lag(&source->offsets) + (int64_t)source->batch.records : -1;
    if (source->was_placed) sink_report_lag(sink, lag);
    if (is_reading) parka_job_succeeded(sink->options->job, PARKA_PART_SOURCE);
    sink_tend(sink, is_reading && !lag);
}

static parka_status run(kafka_source *source, parka_error *err) {
    const parka_ingest_options *options = source->sink->options;
    int64_t first_ms = (int64_t)options->commit_every_ms;
    /* After a failure, only a commit shows that all is well again. */
    source->commit_due_ms =
        source->now_ms + (source->sink->retry.pauses.failures ? MIN(first_ms, LEAST_LOOK_MS) : first_ms);
    for (;;) {
        parka_status rc = take_messages(source, err);
        read_clocks(source);
        if (rc == PARKA_CANCELLED) { /* While it waited for the schema registry. */
            rc = PARKA_OK;
            source->stopping = true;
        } else if (source->now_ms - source->asked_ms >= SINK_NAP_MS / 2) {
            source->asked_ms = source->now_ms;
            source->stopping = !sink_proceeds(source->sink);
            report(source);
        }

        bool is_done = options->once && offsets_caught_up(&source->offsets);
        bool is_due =
            kafka_batch_is_full(&source->batch) || (source->now_ms >= source->commit_due_ms && !is_rereading(source));
        if (!rc && !source->stopping && !is_done && !is_due) continue;

        int64_t began_ms = source->now_ms;
        if (rc != PARKA_NO_MEMORY) rc = commit(source, rc, err);
        if (rc || source->stopping || (is_done && !source->has_split)) return rc;

        read_clocks(source);
        source->heard_ms += source->now_ms - began_ms;
        /* The interval runs from the commit's end, so that slow commits leave time to read. */
        source->commit_due_ms = source->now_ms + (int64_t)options->commit_every_ms;
    }
}

static parka_status kafka_source_open(ingest_sink *sink, kafka_source *out, parka_error *err) {
    *out = (kafka_source){.sink = sink, .formatted.mem = sink->a.mem, .unplaced = true};
    TRY(kafka_batch_init(sink, &out->batch, err));
    TRY(offsets_load(sink, &out->client, &out->offsets, err));
    TRY(kafka_open(sink, &out->client, err));
    out->client.reads_headers = out->batch.reader.format != FORMAT_JSON;
    read_clocks(out);
    out->heard_ms = out->now_ms;
    return PARKA_OK;
}

static void kafka_source_close(kafka_source *source) {
    kafka_close(&source->client);
    kafka_batch_clear(&source->batch);
    VEC_CLEAR(&source->offsets.partitions);
    buf_clear(&source->formatted);
}

parka_status kafka_source_run(ingest_sink *sink, parka_error *err) {
    kafka_source source;
    sink_tend(sink, false);
    parka_status rc = kafka_source_open(sink, &source, err);
    if (!rc) rc = run(&source, err);
    kafka_source_close(&source);
    return rc;
}

parka_status kafka_source_lag(ingest_sink *sink, int64_t *out, parka_error *err) {
    util_clock *clock = sink->table->env.clock;
    kafka_source source;
    parka_status rc = kafka_source_open(sink, &source, err);
    source.offsets.only_looks = true;
    while (!rc && !(rc = look_at_topic(&source, err)) && source.unplaced) {
        rc = sink_proceeds(sink) ? check_max_wait(&source, err) : err_set(err, PARKA_CANCELLED, "it was cancelled");
        clock->sleep_us(clock, (int64_t)SINK_NAP_MS * 1000);
    }
    if (!rc) *out = offsets_lag(&source.offsets);
    kafka_source_close(&source);
    return rc;
}
