#include "ingest/kafka/source.h"

#include "ingest/kafka/continuity.h"
#include "ingest/kafka/deferral.h"
#include "util/budget.h"

/* How often the topic is asked for new partitions: at each commit, but within these bounds. */
enum { LEAST_LOOK_MS = 1000, MOST_LOOK_MS = 10000 };
/* After a pause this long the topic may be another, with no error to say so. */
enum { LONG_PAUSE_MS = 500 };
#define MOST_STORED_BYTES ((uint64_t)1 << 30)

typedef struct {
    ingest_sink *sink;
    kafka_client client;
    kafka_offsets positions;
    kafka_batch batch;
    buf formatted;
    int64_t now_ms, heard_ms, asked_ms, commit_due_ms, look_due_ms;
    int64_t polled_ms;
    bool unplaced, was_placed, stopping;
    bool was_at_end, has_timed_poll; /* Of the latest poll. */
    bool doubts;                     /* What is being fetched may not follow what has been read. */
    bool has_split;                  /* The latest commit left messages out for their size. */
} kafka_source;

/* While the reader is behind, checking again would throw away what has been fetched ahead. */
static void time_poll(kafka_source *source) {
    int64_t now_ms = clock_steady_ms();
    source->doubts |= source->client.was_troubled || (source->was_at_end && now_ms - source->polled_ms > LONG_PAUSE_MS);
    source->polled_ms = now_ms;
    source->has_timed_poll = true;
}

static parka_status take_event(void *context, const kafka_event *event, parka_error *err) {
    kafka_source *source = context;
    kafka_offsets *positions = &source->positions;
    if (!source->has_timed_poll) time_poll(source);
    if (source->doubts || (size_t)event->partition >= offsets_count(positions)) return PARKA_OK;
    kafka_offset *at = offsets_at(positions, (size_t)event->partition);
    if (!at->placed) return PARKA_OK;
    source->heard_ms = source->now_ms;

    bool answered = event->kind != KAFKA_OUT_OF_RANGE;
    if (answered && event->offset > at->next)
        TRY(continuity_check_gap(positions, (size_t)event->partition, event->offset, &answered, err));
    source->doubts = !answered;
    if (!answered) return PARKA_OK;

    if (event->kind == KAFKA_AT_END) {
        /* It lies past the markers and aborted messages of transactions, whose expiry is no loss. */
        at->next = MAX(at->next, event->offset);
    } else if (event->offset >= at->next) {
        TRY(kafka_batch_add(&source->batch, event, err));
        at->next = event->offset + 1;
        at->mark_offset = event->offset;
        at->mark = event->digest;
        at->latest_ms = event->time_ms;
        at->sure_ms = MAX(at->sure_ms, MIN(event->time_ms, positions->now_ms));
    }
    at->at_end = event->kind == KAFKA_AT_END;
    at->caught_up |= at->at_end || at->next >= at->end;
    return PARKA_OK;
}

static parka_status commit_batch(kafka_source *source, bool is_last, parka_error *err) {
    ingest_sink *sink = source->sink;
    kafka_batch *batch = &source->batch;
    bool committed = false;
    source->formatted.size = 0;
    offsets_format(&source->positions, &source->formatted);
    batch->stopper = COL_ABSENT;
    batch->is_too_large = false;
    batch->load.position = buf_text(&source->formatted);
    batch->load.records = batch->records;
    batch->load.lag = sink->totals.lag = offsets_lag(&source->positions);
    TRY(buf_status(&source->formatted, err));
    if (!batch->records) kafka_batch_reset(batch);

    bool has_moved = batch->records || source->positions.has_lost || !text_equal(batch->load.position, sink->position);
    if (!source->was_placed || !has_moved) return PARKA_OK;
    TRY(continuity_store(&source->positions, err));
    parka_status rc = sink->state || batch->rows ? sink_commit(sink, &batch->load, &committed, err) : PARKA_OK;
    if (committed) {
        kafka_batch_reset(batch);
        source->positions.has_lost = false;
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
        const held_message *held = kafka_batch_message(batch, middle);
        left -= !held->deferred && !held->is_old_key;
    }
    TRY(deferral_cut(batch, &source->positions, middle, true, &deferred, err));

    if (!deferred) batch->most_stored_bytes = SIZE_MAX;
    batch->most_gaps = MAX(MIN(batch->most_gaps, batch->num_gaps) / 2, (size_t)1);
    source->has_split |= deferred > 0;
    return PARKA_OK;
}

/* A bad message stops the ingest, but what came before it is committed. `err` keeps the earliest failure. */
static parka_status commit(kafka_source *source, parka_status rc, parka_error *err) {
    kafka_batch *batch = &source->batch;
    bool is_last = !rc && source->sink->options->once && !source->stopping && offsets_caught_up(&source->positions);
    size_t deferred;
    source->has_split = false;
    batch->most_stored_bytes = MIN(budget_kafka_messages(batch->lines.mem), MOST_STORED_BYTES);
    TRY(deferral_cut(batch, &source->positions, COL_ABSENT, kafka_batch_is_full(batch), &deferred, err));

    for (;;) {
        parka_error failure;
        parka_status outcome = commit_batch(source, is_last && !rc && !deferred, &failure);
        if (outcome && batch->is_too_large) {
            TRY(split_batch(source, err));
            continue;
        }

        bool has_stopper = outcome && batch->stopper != COL_ABSENT;
        if (has_stopper || (outcome && !rc)) rc = err_set(err, outcome, "%s", failure.message);
        if (!has_stopper) break;
        TRY(deferral_cut(batch, &source->positions, batch->stopper, false, &deferred, err));
        if (!deferred) break;
    }

    if (!source->has_split && batch->most_gaps < SIZE_MAX / 2) batch->most_gaps += batch->most_gaps / 4 + 1;
    if (!offsets_are_placed(&source->positions)) source->look_due_ms = 0;
    return rc;
}

static void tell_time(kafka_source *source) {
    util_clock *clock = source->sink->table->env.clock;
    source->now_ms = clock_steady_ms();
    source->positions.now_ms = clock->now_ms(clock);
}

static parka_status look_at_topic(kafka_source *source, parka_error *err) {
    int64_t every_ms = MAX(LEAST_LOOK_MS, MIN((int64_t)source->sink->options->commit_every_ms, MOST_LOOK_MS));
    int64_t began_ms = clock_steady_ms();
    TRY(offsets_place(&source->positions, err));
    source->unplaced = !offsets_are_placed(&source->positions);
    tell_time(source);
    source->polled_ms += source->now_ms - began_ms;
    source->look_due_ms = source->now_ms + (source->unplaced ? 2 * SINK_NAP_MS : every_ms);
    if (!source->was_placed && !source->unplaced) source->heard_ms = source->now_ms;
    source->was_placed |= !source->unplaced;
    return PARKA_OK;
}

static parka_status poll_topic(kafka_source *source, int wait_ms, parka_error *err) {
    kafka_offsets *positions = &source->positions;
    source->has_timed_poll = false;
    TRY(kafka_poll(&source->client, wait_ms, take_event, source, err));
    if (!source->has_timed_poll) time_poll(source);
    source->polled_ms = clock_steady_ms();
    if (source->doubts && !source->unplaced) source->look_due_ms = 0;
    if (source->doubts) offsets_doubt(positions);
    source->doubts = false;

    source->was_at_end = true;
    for (size_t i = 0; i < offsets_count(positions); i++) {
        kafka_offset *at = offsets_at(positions, i);
        bool is_at_end = at->placed && at->at_end && !source->client.is_troubled;
        if (is_at_end) offsets_note_sure(positions, at);
        source->was_at_end &= is_at_end;
    }
    return PARKA_OK;
}

/* A commit before the deferred messages are back would defer their partners in turn. */
static bool is_rereading(const kafka_source *source) {
    for (size_t i = 0; !source->unplaced && i < offsets_count(&source->positions); i++) {
        const kafka_offset *at = offsets_at(&source->positions, i);
        if (at->next < at->reached && !at->at_end) return true;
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

static parka_status take_what_comes(kafka_source *source, parka_error *err) {
    if (source->now_ms >= source->look_due_ms) TRY(look_at_topic(source, err));
    if (source->sink->options->once && offsets_caught_up(&source->positions)) return PARKA_OK;
    int64_t wait_ms = MAX(0, MIN(source->commit_due_ms - source->now_ms, SINK_NAP_MS));
    TRY(poll_topic(source, is_rereading(source) ? SINK_NAP_MS : (int)wait_ms, err));
    return check_max_wait(source, err);
}

static parka_status run(kafka_source *source, parka_error *err) {
    const parka_ingest_options *options = source->sink->options;
    source->commit_due_ms = source->now_ms + (int64_t)options->commit_every_ms;
    for (;;) {
        parka_status rc = take_what_comes(source, err);
        tell_time(source);
        if (rc == PARKA_CANCELLED) { /* While it waited for the schema registry. */
            rc = PARKA_OK;
            source->stopping = true;
        } else if (source->now_ms - source->asked_ms >= SINK_NAP_MS / 2) {
            source->asked_ms = source->now_ms;
            source->stopping = !sink_proceeds(source->sink);
        }

        bool is_done = options->once && offsets_caught_up(&source->positions);
        bool is_due =
            kafka_batch_is_full(&source->batch) || (source->now_ms >= source->commit_due_ms && !is_rereading(source));
        if (!rc && !source->stopping && !is_done && !is_due) continue;
        int64_t began_ms = source->now_ms;
        if (rc != PARKA_NO_MEMORY) rc = commit(source, rc, err);
        if (rc || source->stopping || (is_done && !source->has_split)) return rc;
        tell_time(source);
        source->heard_ms += source->now_ms - began_ms;
        /* From its end, so that slow commits leave time to read. */
        source->commit_due_ms = source->now_ms + (int64_t)options->commit_every_ms;
    }
}

static parka_status kafka_source_open(ingest_sink *sink, kafka_source *out, parka_error *err) {
    *out = (kafka_source){.sink = sink, .formatted.mem = sink->a.mem, .unplaced = true};
    TRY(kafka_batch_init(sink, &out->batch, err));
    TRY(offsets_load(sink, &out->client, &out->positions, err));
    TRY(kafka_open(sink, &out->client, err));
    out->client.reads_headers = out->batch.reader.format != FORMAT_JSON;
    tell_time(out);
    out->heard_ms = out->now_ms;
    return PARKA_OK;
}

static void kafka_source_close(kafka_source *source) {
    kafka_close(&source->client);
    kafka_batch_clear(&source->batch);
    buf_clear(&source->positions.partitions);
    buf_clear(&source->formatted);
}

parka_status kafka_source_run(ingest_sink *sink, parka_error *err) {
    kafka_source source;
    parka_status rc = kafka_source_open(sink, &source, err);
    if (!rc) rc = run(&source, err);
    kafka_source_close(&source);
    return rc;
}

parka_status kafka_source_lag(ingest_sink *sink, int64_t *out, parka_error *err) {
    util_clock *clock = sink->table->env.clock;
    kafka_source source;
    parka_status rc = kafka_source_open(sink, &source, err);
    source.positions.only_looks = true;
    while (!rc && !(rc = look_at_topic(&source, err)) && source.unplaced) {
        rc = sink_proceeds(sink) ? check_max_wait(&source, err) : err_set(err, PARKA_CANCELLED, "it was cancelled");
        clock->sleep_us(clock, (int64_t)SINK_NAP_MS * 1000);
    }
    if (!rc) *out = offsets_lag(&source.positions);
    kafka_source_close(&source);
    return rc;
}
