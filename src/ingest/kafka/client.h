/* A Kafka consumer, by librdkafka, that reads the partitions of one topic from given offsets. It joins no consumer
 * group and stores nothing in Kafka. A temporary error, called trouble here, is no failure: the user gets a notice, and
 * the client waits. */
#pragma once

#include "ingest/kafka/library.h"
#include "ingest/sink.h"

typedef struct {
    bool is_known; /* False if the cluster will not tell. */
    bool is_compacted;
    int64_t tombstone_ms; /* delete.retention.ms */
} kafka_compaction;

enum { KAFKA_MOST_SPENT = 8192 };

/* Messages that have been delivered. librdkafka's thread allocates them, and freeing each at once would have the two
 * threads fight over the allocator's lock, so they are freed in bursts. */
typedef struct {
    rd_kafka_message_t *at[KAFKA_MOST_SPENT];
    size_t count, bytes;
} kafka_spent;

/* librdkafka stops fetching at either limit. */
typedef struct {
    size_t most_messages, most_bytes;
    bool wakes_itself; /* It has fetch.queue.backoff.ms, which came with release 2.2. */
    bool was_full;
} kafka_queue_limits;

typedef struct {
    kafka_library api;
    const ingest_sink *sink;
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    kafka_queue_limits limits;
    kafka_spent spent;
    buf fetching; /* A byte for each partition: whether it is being fetched. */
    int64_t max_wait_ms;
    bool starts_at_end; /* If there is no checkpoint. */
    bool reads_uncommitted, reads_headers;
    bool was_reached, is_troubled;
    bool was_troubled; /* Since the caller last cleared it. */
    bool has_asked_compaction;
    kafka_compaction compaction;
    parka_error trouble; /* The latest error. It has a code only if it is permanent. */
} kafka_client;

/* `out` must not move, and the caller closes it even after a failure. */
parka_status kafka_open(const ingest_sink *sink, kafka_client *out, parka_error *err);
void kafka_close(kafka_client *client);

/* These two ask the cluster. If it does not answer within two seconds, they give 0 partitions or leave `*out_answered`
 * false. */
parka_status kafka_count_partitions(kafka_client *client, size_t *out, parka_error *err);
parka_status kafka_ask_range(kafka_client *client, int32_t partition, int64_t *out_first, int64_t *out_end,
                             bool *out_answered, parka_error *err);
/* kafka_ask_range ends a partition at its first open transaction. This gives the real end of its log, or a negative
 * number if the cluster does not answer. */
parka_status kafka_ask_log_end(const kafka_client *client, int32_t partition, int64_t *out, parka_error *err);
/* Gives the topic's compaction settings, or NULL while the cluster does not answer. The answer is cached. */
parka_status kafka_ask_compaction(kafka_client *client, const kafka_compaction **out, parka_error *err);
/* Empty if the library or the cluster is too old to tell. */
parka_status kafka_topic_id(kafka_client *client, char *out, size_t size, bool *out_answered, parka_error *err);
/* Empty if it is unknown. */
void kafka_cluster_id(kafka_client *client, char *out, size_t size);
/* The partition's end as of the latest fetch, or a negative number. */
int64_t kafka_latest_end(kafka_client *client, int32_t partition);

parka_status kafka_fetch_from(kafka_client *client, int32_t partition, int64_t offset, parka_error *err);
void kafka_stop_fetching(kafka_client *client, size_t partition);

typedef struct {
    enum {
        KAFKA_MESSAGE,
        KAFKA_AT_END,       /* Everything committed before `offset` has been given. */
        KAFKA_OUT_OF_RANGE, /* The partition is no longer fetched. */
    } kind;
    int32_t partition;
    int64_t offset;
    span key, value; /* `at` is NULL for null. */
    int64_t time_ms;
    uint32_t digest;  /* A hash of the key, the value and the time. */
    bool changes_key; /* Debezium's headers say that it is one half of a change of key. */
} kafka_event;

/* kafka_poll calls `take` for each event that arrives within about `timeout_ms`. If `take` fails, the remaining events
 * are dropped. */
typedef parka_status kafka_take_fn(void *context, const kafka_event *event, parka_error *err);
parka_status kafka_poll(kafka_client *client, int timeout_ms, kafka_take_fn *take, void *context, parka_error *err);
