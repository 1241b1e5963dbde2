#include "ingest/kafka/feed.h"

#include "ingest/kafka/backlog.h"

/* How often the topic is asked for new partitions: at each commit, but within these bounds. */
enum { LEAST_LOOK_MS = 1000, MOST_LOOK_MS = 10000 };

typedef struct {
    ingest_sink *sink;
    kafka_client client;
    kafka_positions positions;
    kafka_backlog backlog;
    buf spelt;
    int64_t now_ms, heard_ms, asked_ms, commit_due_ms, look_due_ms;
    bool unplaced, stopping;
} kafka_feed;

static parka_status take_event(void *context, const kafka_event *event, parka_error *err) {
    kafka_feed *feed = context;
    if ((size_t)event->partition >= positions_count(&feed->positions)) return PARKA_OK;
    kafka_position *at = positions_at(&feed->positions, (size_t)event->partition);
    feed->heard_ms = feed->now_ms;
    if (event->kind == KAFKA_OUT_OF_RANGE) {
        at->placed = false;
        feed->unplaced = true;
    } else if (event->kind == KAFKA_AT_END) {
        /* It lies past the markers and aborted messages of transactions, whose expiry is no loss. */
        at->next = MAX(at->next, event->offset);
    } else if (event->offset >= at->next) {
        TRY(backlog_add(&feed->backlog, event, err));
        at->next = event->offset + 1;
    }
    at->caught_up |= event->kind == KAFKA_AT_END || at->next >= at->end;
    return PARKA_OK;
}

static parka_status commit_backlog(kafka_feed *feed, bool is_last, parka_error *err) {
    ingest_sink *sink = feed->sink;
    kafka_backlog *backlog = &feed->backlog;
    bool committed = false;
    feed->spelt.size = 0;
    positions_spell(&feed->positions, &feed->spelt);
    backlog->stopper = COL_ABSENT;
    backlog->load.position = buf_text(&feed->spelt);
    backlog->load.records = backlog_count(backlog);
    backlog->load.lag = sink->totals.lag = positions_lag(&feed->positions);
    TRY(buf_status(&feed->spelt, err));
    if (!feed->client.fetching.size || text_equal(backlog->load.position, sink->position)) return PARKA_OK;
    parka_status rc = sink->state || backlog->rows ? sink_commit(sink, &backlog->load, &committed, err) : PARKA_OK;
    if (committed) backlog_reset(backlog);
    if (rc || committed) return rc;
    sink->totals.lag += (int64_t)backlog_count(backlog);
    return backlog_count(backlog) && (is_last || backlog_is_full(backlog)) ? sink_refuse_founding(sink, err) : PARKA_OK;
}

/* A bad message stops the ingest, but what came before it is committed. `err` keeps the earliest failure. */
static parka_status commit(kafka_feed *feed, parka_status rc, parka_error *err) {
    bool is_last = !rc && feed->sink->options->once && !feed->stopping && positions_caught_up(&feed->positions);
    for (;;) {
        parka_error failure;
        parka_status outcome = commit_backlog(feed, is_last && !rc, &failure);
        bool has_stopper = outcome && feed->backlog.stopper != COL_ABSENT;
        if (has_stopper || (outcome && !rc)) rc = err_set(err, outcome, "%s", failure.message);
        if (!has_stopper) return rc;
        backlog_cut_at_stopper(&feed->backlog, &feed->positions);
    }
}

static parka_status look_at_topic(kafka_feed *feed, parka_error *err) {
    int64_t every_ms = MAX(LEAST_LOOK_MS, MIN((int64_t)feed->sink->options->commit_every_ms, MOST_LOOK_MS));
    TRY(positions_place(&feed->positions, err));
    bool was_unplaced = feed->unplaced;
    feed->unplaced = !positions_are_placed(&feed->positions);
    feed->now_ms = clock_steady_ms();
    feed->look_due_ms = feed->now_ms + (feed->unplaced ? 2 * SINK_NAP_MS : every_ms);
    if (was_unplaced && !feed->unplaced) feed->heard_ms = feed->now_ms;
    return PARKA_OK;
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
    TRY(kafka_poll(&feed->client, (int)wait_ms, take_event, feed, err));
    return check_patience(feed, err);
}

static parka_status run(kafka_feed *feed, parka_error *err) {
    const parka_ingest_options *options = feed->sink->options;
    feed->commit_due_ms = feed->now_ms + (int64_t)options->commit_every_ms;
    for (;;) {
        parka_status rc = take_what_comes(feed, err);
        feed->now_ms = clock_steady_ms();
        if (feed->now_ms - feed->asked_ms >= SINK_NAP_MS / 2) {
            feed->asked_ms = feed->now_ms;
            feed->stopping = !sink_proceeds(feed->sink);
        }
        bool ends = rc || feed->stopping || (options->once && positions_caught_up(&feed->positions));
        if (!ends && feed->now_ms < feed->commit_due_ms && !backlog_is_full(&feed->backlog)) continue;
        int64_t began_ms = feed->now_ms;
        if (rc != PARKA_NO_MEMORY) rc = commit(feed, rc, err);
        if (rc || ends) return rc;
        feed->now_ms = clock_steady_ms();
        feed->heard_ms += feed->now_ms - began_ms;
        /* From its end, so that slow commits leave time to read. */
        feed->commit_due_ms = feed->now_ms + (int64_t)options->commit_every_ms;
    }
}

static parka_status feed_open(ingest_sink *sink, kafka_feed *out, parka_error *err) {
    *out = (kafka_feed){.sink = sink, .spelt.mem = sink->a.mem, .unplaced = true};
    TRY(backlog_init(sink, &out->backlog, err));
    TRY(positions_load(sink, &out->client, &out->positions, err));
    TRY(kafka_open(sink, &out->client, err));
    out->now_ms = out->heard_ms = clock_steady_ms();
    return PARKA_OK;
}

static void feed_close(kafka_feed *feed) {
    kafka_close(&feed->client);
    backlog_clear(&feed->backlog);
    buf_clear(&feed->positions.partitions);
    buf_clear(&feed->spelt);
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
