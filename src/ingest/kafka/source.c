#include "ingest/kafka/source.h"

#include "ingest/kafka/continuity.h"
#include "ingest/kafka/deferral.h"

/* How often the topic is asked for new partitions: at each commit, but within these bounds. */
enum { LEAST_LOOK_MS = 1000, MOST_LOOK_MS = 10000 };
/* After a pause this long the topic may be another, with no error to say so. */
enum { LONG_PAUSE_MS = 500 };
#define MOST_STORED_BYTES ((uint64_t)1 << 30)

typedef struct {
    ingest_sink *sink;
    kafka_client client;
    kafka_positions positions;
    kafka_backlog backlog;
    buf formatted;
    int64_t now_ms, heard_ms, asked_ms, commit_due_ms, look_due_ms;
    int64_t polled_ms;
    bool unplaced, was_placed, stopping;
    bool was_at_end, has_timed_poll; /* Of the latest poll. */
    bool doubts;                     /* What is being fetched may not follow what has been read. */
    bool has_split;                  /* The latest commit left messages out for their size. */
} kafka_feed;

/* While the reader is behind, checking again would throw away what has been fetched ahead. */
static void time_poll(kafka_feed *feed) {
    int64_t now_ms = clock_steady_ms();
    feed->doubts |= feed->client.was_troubled || (feed->was_at_end && now_ms - feed->polled_ms > LONG_PAUSE_MS);
    feed->polled_ms = now_ms;
    feed->has_timed_poll = true;
}

static parka_status take_event(void *context, const kafka_event *event, parka_error *err) {
    kafka_feed *feed = context;
    kafka_positions *positions = &feed->positions;
    if (!feed->has_timed_poll) time_poll(feed);
    if (feed->doubts || (size_t)event->partition >= positions_count(positions)) return PARKA_OK;
    kafka_position *at = positions_at(positions, (size_t)event->partition);
    if (!at->placed) return PARKA_OK;
    feed->heard_ms = feed->now_ms;

    bool answered = event->kind != KAFKA_OUT_OF_RANGE;
    if (answered && event->offset > at->next)
        TRY(continuity_check_gap(positions, (size_t)event->partition, event->offset, &answered, err));
    feed->doubts = !answered;
    if (!answered) return PARKA_OK;

    if (event->kind == KAFKA_AT_END) {
        /* It lies past the markers and aborted messages of transactions, whose expiry is no loss. */
        at->next = MAX(at->next, event->offset);
    } else if (event->offset >= at->next) {
        TRY(backlog_add(&feed->backlog, event, err));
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

static parka_status commit_backlog(kafka_feed *feed, bool is_last, parka_error *err) {
    ingest_sink *sink = feed->sink;
    kafka_backlog *backlog = &feed->backlog;
    bool committed = false;
    feed->formatted.size = 0;
    positions_format(&feed->positions, &feed->formatted);
    backlog->stopper = COL_ABSENT;
    backlog->is_too_large = false;
    backlog->load.position = buf_text(&feed->formatted);
    backlog->load.records = backlog->records;
    backlog->load.lag = sink->totals.lag = positions_lag(&feed->positions);
    TRY(buf_status(&feed->formatted, err));
    if (!backlog->records) backlog_reset(backlog);

    bool has_moved =
        backlog->records || feed->positions.has_lost || !text_equal(backlog->load.position, sink->position);
    if (!feed->was_placed || !has_moved) return PARKA_OK;
    TRY(continuity_store(&feed->positions, err));
    parka_status rc = sink->state || backlog->rows ? sink_commit(sink, &backlog->load, &committed, err) : PARKA_OK;
    if (committed) {
        backlog_reset(backlog);
        feed->positions.has_lost = false;
    }
    if (rc || committed) return rc;
    sink->totals.lag += (int64_t)backlog->records;
    return backlog->records && (is_last || backlog_is_full(backlog)) ? sink_refuse_founding(sink, err) : PARKA_OK;
}

/* Defers half of the messages, since the stored values that their gaps need do not fit in memory together. */
static parka_status split_backlog(kafka_feed *feed, parka_error *err) {
    kafka_backlog *backlog = &feed->backlog;
    size_t middle = 0, deferred;
    for (size_t left = backlog->records / 2; left; middle++) {
        const held_message *held = backlog_message(backlog, middle);
        left -= !held->deferred && !held->is_old_key;
    }
    TRY(deferral_cut(backlog, &feed->positions, middle, true, &deferred, err));

    if (!deferred) backlog->most_stored_bytes = SIZE_MAX;
    backlog->most_gaps = MAX(MIN(backlog->most_gaps, backlog->num_gaps) / 2, (size_t)1);
    feed->has_split |= deferred > 0;
    return PARKA_OK;
}

/* A bad message stops the ingest, but what came before it is committed. `err` keeps the earliest failure. */
static parka_status commit(kafka_feed *feed, parka_status rc, parka_error *err) {
    kafka_backlog *backlog = &feed->backlog;
    bool is_last = !rc && feed->sink->options->once && !feed->stopping && positions_caught_up(&feed->positions);
    size_t deferred;
    feed->has_split = false;
    backlog->most_stored_bytes = MIN(mem_limit(backlog->lines.mem) / 8, MOST_STORED_BYTES);
    TRY(deferral_cut(backlog, &feed->positions, COL_ABSENT, backlog_is_full(backlog), &deferred, err));

    for (;;) {
        parka_error failure;
        parka_status outcome = commit_backlog(feed, is_last && !rc && !deferred, &failure);
        if (outcome && backlog->is_too_large) {
            TRY(split_backlog(feed, err));
            continue;
        }

        bool has_stopper = outcome && backlog->stopper != COL_ABSENT;
        if (has_stopper || (outcome && !rc)) rc = err_set(err, outcome, "%s", failure.message);
        if (!has_stopper) break;
        TRY(deferral_cut(backlog, &feed->positions, backlog->stopper, false, &deferred, err));
        if (!deferred) break;
    }

    if (!feed->has_split && backlog->most_gaps < SIZE_MAX / 2) backlog->most_gaps += backlog->most_gaps / 4 + 1;
    if (!positions_are_placed(&feed->positions)) feed->look_due_ms = 0;
    return rc;
}

static void tell_time(kafka_feed *feed) {
    util_clock *clock = feed->sink->table->env.clock;
    feed->now_ms = clock_steady_ms();
    feed->positions.now_ms = clock->now_ms(clock);
}

static parka_status look_at_topic(kafka_feed *feed, parka_error *err) {
    int64_t every_ms = MAX(LEAST_LOOK_MS, MIN((int64_t)feed->sink->options->commit_every_ms, MOST_LOOK_MS));
    int64_t began_ms = clock_steady_ms();
    TRY(positions_place(&feed->positions, err));
    feed->unplaced = !positions_are_placed(&feed->positions);
    tell_time(feed);
    feed->polled_ms += feed->now_ms - began_ms;
    feed->look_due_ms = feed->now_ms + (feed->unplaced ? 2 * SINK_NAP_MS : every_ms);
    if (!feed->was_placed && !feed->unplaced) feed->heard_ms = feed->now_ms;
    feed->was_placed |= !feed->unplaced;
    return PARKA_OK;
}

static parka_status poll_topic(kafka_feed *feed, int wait_ms, parka_error *err) {
    kafka_positions *positions = &feed->positions;
    feed->has_timed_poll = false;
    TRY(kafka_poll(&feed->client, wait_ms, take_event, feed, err));
    if (!feed->has_timed_poll) time_poll(feed);
    feed->polled_ms = clock_steady_ms();
    if (feed->doubts && !feed->unplaced) feed->look_due_ms = 0;
    if (feed->doubts) positions_doubt(positions);
    feed->doubts = false;

    feed->was_at_end = true;
    for (size_t i = 0; i < positions_count(positions); i++) {
        kafka_position *at = positions_at(positions, i);
        bool is_at_end = at->placed && at->at_end && !feed->client.is_troubled;
        if (is_at_end) positions_note_sure(positions, at);
        feed->was_at_end &= is_at_end;
    }
    return PARKA_OK;
}

/* A commit before the deferred messages are back would defer their partners in turn. */
static bool is_rereading(const kafka_feed *feed) {
    for (size_t i = 0; !feed->unplaced && i < positions_count(&feed->positions); i++) {
        const kafka_position *at = positions_at(&feed->positions, i);
        if (at->next < at->reached && !at->at_end) return true;
    }
    return false;
}

static parka_status check_patience(const kafka_feed *feed, parka_error *err) {
    if (!feed->sink->options->once || feed->now_ms - feed->heard_ms <= feed->client.patience_ms) return PARKA_OK;
    return err_set(err, PARKA_IO, "Kafka at %s has sent nothing for %" PRId64 " ms (socket.timeout.ms)%s%s",
                   feed->sink->options->kafka, feed->client.patience_ms, *feed->client.trouble.message ? ": " : "",
                   feed->client.trouble.message);
}

static parka_status take_what_comes(kafka_feed *feed, parka_error *err) {
    if (feed->now_ms >= feed->look_due_ms) TRY(look_at_topic(feed, err));
    if (feed->sink->options->once && positions_caught_up(&feed->positions)) return PARKA_OK;
    int64_t wait_ms = MAX(0, MIN(feed->commit_due_ms - feed->now_ms, SINK_NAP_MS));
    TRY(poll_topic(feed, is_rereading(feed) ? SINK_NAP_MS : (int)wait_ms, err));
    return check_patience(feed, err);
}

static parka_status run(kafka_feed *feed, parka_error *err) {
    const parka_ingest_options *options = feed->sink->options;
    feed->commit_due_ms = feed->now_ms + (int64_t)options->commit_every_ms;
    for (;;) {
        parka_status rc = take_what_comes(feed, err);
        tell_time(feed);
        if (rc == PARKA_CANCELLED) { /* While it waited for the schema registry. */
            rc = PARKA_OK;
            feed->stopping = true;
        } else if (feed->now_ms - feed->asked_ms >= SINK_NAP_MS / 2) {
            feed->asked_ms = feed->now_ms;
            feed->stopping = !sink_proceeds(feed->sink);
        }

        bool is_done = options->once && positions_caught_up(&feed->positions);
        bool is_due = backlog_is_full(&feed->backlog) || (feed->now_ms >= feed->commit_due_ms && !is_rereading(feed));
        if (!rc && !feed->stopping && !is_done && !is_due) continue;
        int64_t began_ms = feed->now_ms;
        if (rc != PARKA_NO_MEMORY) rc = commit(feed, rc, err);
        if (rc || feed->stopping || (is_done && !feed->has_split)) return rc;
        tell_time(feed);
        feed->heard_ms += feed->now_ms - began_ms;
        /* From its end, so that slow commits leave time to read. */
        feed->commit_due_ms = feed->now_ms + (int64_t)options->commit_every_ms;
    }
}

static parka_status feed_open(ingest_sink *sink, kafka_feed *out, parka_error *err) {
    *out = (kafka_feed){.sink = sink, .formatted.mem = sink->a.mem, .unplaced = true};
    TRY(backlog_init(sink, &out->backlog, err));
    TRY(positions_load(sink, &out->client, &out->positions, err));
    TRY(kafka_open(sink, &out->client, err));
    out->client.reads_headers = out->backlog.reader.format != FORMAT_JSON;
    tell_time(out);
    out->heard_ms = out->now_ms;
    return PARKA_OK;
}

static void feed_close(kafka_feed *feed) {
    kafka_close(&feed->client);
    backlog_clear(&feed->backlog);
    buf_clear(&feed->positions.partitions);
    buf_clear(&feed->formatted);
}

parka_status kafka_feed_run(ingest_sink *sink, parka_error *err) {
    kafka_feed feed;
    parka_status rc = feed_open(sink, &feed, err);
    if (!rc) rc = run(&feed, err);
    feed_close(&feed);
    return rc;
}

parka_status kafka_feed_lag(ingest_sink *sink, int64_t *out, parka_error *err) {
    util_clock *clock = sink->table->env.clock;
    kafka_feed feed;
    parka_status rc = feed_open(sink, &feed, err);
    feed.positions.only_looks = true;
    while (!rc && !(rc = look_at_topic(&feed, err)) && feed.unplaced) {
        rc = sink_proceeds(sink) ? check_patience(&feed, err) : err_set(err, PARKA_CANCELLED, "it was cancelled");
        clock->sleep_us(clock, (int64_t)SINK_NAP_MS * 1000);
    }
    if (!rc) *out = positions_lag(&feed.positions);
    feed_close(&feed);
    return rc;
}
