#include "ingest/kafka/client.h"

#include <xxhash.h>

#include "ingest/decode/registry.h"
#include "util/budget.h"
#include "util/message/secret.h"

enum { ASK_MS = 2000, POLL_MESSAGES = 512, MOST_QUEUED_KB = 64 << 10, LEAST_QUEUED_KB = 1 << 10 };
enum { MOST_SPENT_BYTES = 2 << 20, CACHE_LINE_BYTES = 64 };

/* The user may change these. A setting that this release of librdkafka lacks is ignored. */
static const parka_option defaults[] = {
    {"client.id", "parka"},
    {"check.crcs", "true"},
    {"socket.timeout.ms", "30000"},
    {"reconnect.backoff.max.ms", "1000"},
    /* Other requests wait behind a fetch, and the queue is full after each commit. */
    {"fetch.wait.max.ms", "100"},
    {"fetch.error.backoff.ms", "20"},
    {"fetch.queue.backoff.ms", "10"},
    {"allow.auto.create.topics", "false"},
    {"log_level", "0"},
};

/* Exactly-once delivery depends on these, so the user may not change them. */
static const parka_option fixed[] = {
    {"isolation.level", "read_committed"}, {"enable.partition.eof", "true"},      {"enable.auto.commit", "false"},
    {"auto.commit.enable", "false"},       {"enable.auto.offset.store", "false"},
};

/* librdkafka quotes a setting that it cannot use. */
static void mask_secrets(const kafka_client *client, char *reason) {
    const parka_ingest_options *options = client->sink->options;
    for (size_t i = 0; i < options->num_kafka_options; i++) {
        parka_option given = options->kafka_options[i];
        if (given.key && given.value && secret_is_named(span_of_text(given.key)))
            secret_mask_quoted(reason, given.value);
    }
}

static void note_trouble(kafka_client *client, const char *reason) {
    if (client->trouble.code) return;
    err_describe(&client->trouble, PARKA_OK, "%s", reason);
    mask_secrets(client, client->trouble.message);
    if (!client->is_troubled) sink_notice(client->sink, "waiting for Kafka: %s", client->trouble.message);
    if (!client->is_troubled) parka_job_failed(client->sink->options->job, PARKA_PART_SOURCE);
    client->was_troubled |= !client->is_troubled;
    client->is_troubled = true;
}

static void note_answer(kafka_client *client) {
    if (client->is_troubled) sink_notice(client->sink, "Kafka answers again");
    client->is_troubled = false;
    client->was_reached = true;
}

/* A refused login is permanent only if it has never worked: a broker that is starting may refuse a good one for a
 * while. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    kafka_client *client = opaque;
    (void)handle;
    bool refused =
        !client->was_reached && (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL);
    if (refused || code == RD_KAFKA_RESP_ERR__FATAL)
        err_describe(&client->trouble, PARKA_IO, "cannot read from Kafka: %s", reason);
    else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) note_trouble(client, reason);
    mask_secrets(client, client->trouble.message);
}

static parka_status check_trouble(kafka_client *client, parka_error *err) {
    client->api.poll(client->handle, 0);
    return client->trouble.code ? err_set(err, client->trouble.code, "%s", client->trouble.message) : PARKA_OK;
}

/* Whether the error is temporary. Any other is treated as permanent, since after some of them librdkafka skips the
 * messages that it could not read. */
static bool is_temporary(rd_kafka_resp_err_t code) {
    enum { UNKNOWN_TOPIC_ID = 100 }; /* Older headers lack it. */
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE: return true;
    default: return (int)code == UNKNOWN_TOPIC_ID;
    }
}

/* Fails for a permanent error, and notes a temporary one. */
static parka_status check_error(kafka_client *client, rd_kafka_resp_err_t code, const char *detail, parka_error *err) {
    parka_error words;
    TRY(check_trouble(client, err));
    if (!code) return PARKA_OK;

    err_describe(&words, PARKA_IO, "topic %s: %s", client->sink->options->topic,
                 text_or(detail, client->api.err2str(code)));
    if (!is_temporary(code)) return err_set(err, PARKA_IO, "cannot read from Kafka: %s", words.message);
    if (!client->is_troubled) note_trouble(client, words.message);
    return PARKA_OK;
}

static parka_status set(const kafka_client *client, rd_kafka_conf_t *conf, parka_option setting, parka_error *err) {
    char reason[512];
    if (client->api.conf_set(conf, setting.key, setting.value, reason, sizeof reason) == RD_KAFKA_CONF_OK)
        return PARKA_OK;
    mask_secrets(client, reason);
    return err_set(err, PARKA_BAD_INPUT, "the Kafka option %s: %s", setting.key, reason);
}

static parka_status set_given(kafka_client *client, rd_kafka_conf_t *conf, parka_option given, parka_error *err) {
    if (!given.key || !given.value) return err_set(err, PARKA_BAD_INPUT, "a Kafka option lacks its name or its value");
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (strcmp(given.key, fixed[i].key) != 0 || !strcmp(given.value, fixed[i].value)) continue;
        return err_set(err, PARKA_BAD_INPUT, "the Kafka option %s must stay %s, or records could be lost or wrong",
                       given.key, fixed[i].value);
    }

    if (client->sink->options->schema_registry && registry_owns_option(given.key)) return PARKA_OK;
    if (!strcmp(given.key, "auto.offset.reset"))
        client->starts_at_end =
            text_list_has((text_list){3, (const char *[]){"latest", "largest", "end"}}, given.value);
    if (!strcmp(given.key, "debug")) TRY(set(client, conf, (parka_option){"log_level", "7"}, err));
    return set(client, conf, given, err);
}

/* Negative if this release of librdkafka lacks the setting. */
static int64_t number_set(const kafka_client *client, const rd_kafka_conf_t *conf, const char *key) {
    char number[32];
    size_t size = sizeof number;
    return client->api.conf_get(conf, key, number, &size) == RD_KAFKA_CONF_OK ? strtoll(number, NULL, 10) : -1;
}

static parka_status configure(kafka_client *client, rd_kafka_conf_t *conf, parka_error *err) {
    const parka_ingest_options *options = client->sink->options;
    char number[32];
    uint64_t queued_kb =
        MAX(MIN(budget_kafka_queue(client->fetching.mem) >> 10, (uint64_t)MOST_QUEUED_KB), (uint64_t)LEAST_QUEUED_KB);
    (void)snprintf(number, sizeof number, "%" PRIu64, queued_kb);
    TRY(set(client, conf, (parka_option){"queued.max.messages.kbytes", number}, err));
    /* A queued message takes some 400 bytes beyond its own. */
    (void)snprintf(number, sizeof number, "%" PRIu64, 2 * queued_kb);
    TRY(set(client, conf, (parka_option){"queued.min.messages", number}, err));

    for (size_t i = 0; i < COUNT_OF(defaults); i++) (void)set(client, conf, defaults[i], NULL);
    for (size_t i = 0; i < options->num_kafka_options; i++)
        TRY(set_given(client, conf, options->kafka_options[i], err));
    for (size_t i = 0; i < COUNT_OF(fixed); i++) TRY(set(client, conf, fixed[i], err));
    if (client->reads_uncommitted) TRY(set(client, conf, (parka_option){"isolation.level", "read_uncommitted"}, err));
    TRY(set(client, conf, (parka_option){"auto.offset.reset", "error"}, err));
    TRY(set(client, conf, (parka_option){"bootstrap.servers", options->kafka}, err));

    client->max_wait_ms = number_set(client, conf, "socket.timeout.ms");
    client->limits.most_messages = (size_t)number_set(client, conf, "queued.min.messages");
    client->limits.most_bytes = (size_t)number_set(client, conf, "queued.max.messages.kbytes") * 1000;
    client->limits.wakes_itself = number_set(client, conf, "fetch.queue.backoff.ms") >= 0;
    client->api.conf_set_opaque(conf, client);
    client->api.conf_set_error_cb(conf, on_error);
    return PARKA_OK;
}

static parka_status open_client(const ingest_sink *sink, bool reads_uncommitted, kafka_client *out, parka_error *err) {
    const kafka_library *api = &out->api;
    char reason[512];
    *out = (kafka_client){.sink = sink, .fetching.mem = sink->a.mem, .reads_uncommitted = reads_uncommitted};

    if (strchr(sink->options->kafka, '@'))
        return err_set(err, PARKA_BAD_INPUT, "a broker is HOST:PORT; give a login as sasl.username and sasl.password");
    TRY(kafka_library_load(&out->api, err));

    rd_kafka_conf_t *conf = api->conf_new();
    parka_status rc = configure(out, conf, err);
    if (!rc && !(out->handle = api->new(RD_KAFKA_CONSUMER, conf, reason, sizeof reason))) {
        mask_secrets(out, reason);
        rc = err_set(err, PARKA_BAD_INPUT, "the Kafka options: %s", reason);
    }
    if (rc) {
        api->conf_destroy(conf);
        return rc;
    }

    out->queue = api->queue_new(out->handle);
    out->topic = api->topic_new(out->handle, sink->options->topic, NULL);
    return out->topic ? PARKA_OK
                      : err_set(err, PARKA_BAD_INPUT, "the topic %s: %s", sink->options->topic,
                                api->err2str(api->last_error()));
}

parka_status kafka_open(const ingest_sink *sink, kafka_client *out, parka_error *err) {
    return open_client(sink, false, out, err);
}

void kafka_stop_fetching(kafka_client *client, size_t partition) {
    if (partition >= client->fetching.size) return;
    if (client->fetching.data[partition]) client->api.consume_stop(client->topic, (int32_t)partition);
    client->fetching.data[partition] = false;
}

static void free_spent(kafka_client *client) {
    kafka_spent *spent = &client->spent;
    for (size_t i = 0; i < spent->count; i++) client->api.message_destroy(spent->at[i]);
    spent->count = spent->bytes = 0;
}

void kafka_close(kafka_client *client) {
    free_spent(client);
    client->is_troubled = true; /* Nobody needs to hear of it any more. */
    for (size_t i = 0; i < client->fetching.size; i++) kafka_stop_fetching(client, i);
    if (client->queue) client->api.queue_destroy(client->queue);
    if (client->topic) client->api.topic_destroy(client->topic);
    if (client->handle) client->api.destroy(client->handle);
    buf_clear(&client->fetching);
}

parka_status kafka_count_partitions(kafka_client *client, size_t *out, parka_error *err) {
    const struct rd_kafka_metadata *answer = NULL;
    rd_kafka_resp_err_t code = client->api.metadata(client->handle, 0, client->topic, &answer, ASK_MS);
    if (!code) code = answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *out = code ? 0 : (size_t)answer->topics->partition_cnt;
    if (answer) client->api.metadata_destroy(answer);

    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && client->sink->options->once && !client->was_reached)
        return err_set(err, PARKA_BAD_INPUT, "Kafka has no topic %s", client->sink->options->topic);
    TRY(check_error(client, code, NULL, err));
    if (!code) note_answer(client);
    return PARKA_OK;
}

parka_status kafka_ask_range(kafka_client *client, int32_t partition, int64_t *out_first, int64_t *out_end,
                             bool *out_answered, parka_error *err) {
    rd_kafka_resp_err_t code = client->api.query_watermark_offsets(client->handle, client->sink->options->topic,
                                                                   partition, out_first, out_end, ASK_MS);
    *out_answered = !code && *out_first >= 0 && *out_end >= 0;
    /* Older releases call an answer that lacks the partition a bad message. */
    return check_error(client, code == RD_KAFKA_RESP_ERR__BAD_MSG ? RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION : code, NULL,
                       err);
}

/* A connection has one isolation level for all its requests, so this opens a second. */
parka_status kafka_ask_log_end(const kafka_client *client, int32_t partition, int64_t *out, parka_error *err) {
    kafka_client other;
    int64_t first;
    bool answered = false;
    parka_status rc = open_client(client->sink, true, &other, err);
    other.was_reached = other.is_troubled = true;
    if (!rc) rc = kafka_ask_range(&other, partition, &first, out, &answered, err);
    kafka_close(&other);
    if (!answered) *out = -1;
    return rc;
}

typedef struct {
    rd_kafka_queue_t *queue;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_event_t *answer;
} admin_call;

static admin_call admin_begin(const kafka_client *client) {
    char reason[64];
    admin_call call = {.queue = client->api.queue_new(client->handle),
                       .options = client->api.AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_ANY)};
    client->api.AdminOptions_set_request_timeout(call.options, ASK_MS, reason, sizeof reason);
    return call;
}

static rd_kafka_resp_err_t admin_wait(const kafka_client *client, admin_call *call) {
    call->answer = client->api.queue_poll(call->queue, 2 * ASK_MS);
    return call->answer ? client->api.event_error(call->answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

static void admin_end(const kafka_client *client, admin_call *call) {
    if (call->answer) client->api.event_destroy(call->answer);
    client->api.AdminOptions_destroy(call->options);
    client->api.queue_destroy(call->queue);
}

static rd_kafka_resp_err_t take_compaction(kafka_client *client, const rd_kafka_event_t *answer) {
    const kafka_library *api = &client->api;
    size_t count = 0;
    const rd_kafka_ConfigResource_t **topics = api->DescribeConfigs_result_resources(answer, &count);
    if (count != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
    if (api->ConfigResource_error(*topics)) return api->ConfigResource_error(*topics);

    const rd_kafka_ConfigEntry_t **entries = api->ConfigResource_configs(*topics, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = api->ConfigEntry_name(entries[i]), *value = text_or(api->ConfigEntry_value(entries[i]), "");
        if (!strcmp(name, "cleanup.policy")) client->compaction.is_compacted = strstr(value, "compact");
        if (!strcmp(name, "delete.retention.ms")) client->compaction.tombstone_ms = strtoll(value, NULL, 10);
    }
    client->compaction.is_known = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

parka_status kafka_ask_compaction(kafka_client *client, const kafka_compaction **out, parka_error *err) {
    const kafka_library *api = &client->api;
    const char *topic = client->sink->options->topic;
    *out = &client->compaction;
    if (client->has_asked_compaction) return PARKA_OK;

    admin_call call = admin_begin(client);
    rd_kafka_ConfigResource_t *resource = api->ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    api->DescribeConfigs(client->handle, &resource, 1, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_wait(client, &call);
    if (!code) code = take_compaction(client, call.answer);
    api->ConfigResource_destroy(resource);
    admin_end(client, &call);

    if (code && is_temporary(code)) {
        *out = NULL;
        return check_error(client, code, NULL, err);
    }
    client->has_asked_compaction = true;
    if (code)
        sink_notice(client->sink,
                    "cannot tell whether topic %s is compacted, and so whether tombstones were missed: %s; allow "
                    "DescribeConfigs on it",
                    topic, api->err2str(code));
    return PARKA_OK;
}

parka_status kafka_topic_id(kafka_client *client, char *out, size_t size, bool *out_answered, parka_error *err) {
    const kafka_topic_functions *api = &client->api.topics;
    const char *name = client->sink->options->topic, *id = NULL;
    *out = 0;
    *out_answered = true;
    if (!client->api.has_topic_ids) return PARKA_OK;

    admin_call call = admin_begin(client);
    void *names = api->TopicCollection_of_topic_names(&name, 1);
    api->DescribeTopics(client->handle, names, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_wait(client, &call);
    size_t count = 0;
    const void **topics = code ? NULL : api->DescribeTopics_result_topics(call.answer, &count);
    if (count == 1 && !api->TopicDescription_error(*topics))
        id = api->Uuid_base64str(api->TopicDescription_topic_id(*topics));
    bool is_zero = id && !id[strspn(id, "A")]; /* A cluster that has no ids gives zeros, which are As in base64. */
    if (id && !is_zero) (void)snprintf(out, size, "%s", id);
    api->TopicCollection_destroy(names);
    admin_end(client, &call);

    *out_answered = !code || !is_temporary(code);
    return *out_answered ? PARKA_OK : check_error(client, code, NULL, err);
}

void kafka_cluster_id(kafka_client *client, char *out, size_t size) {
    char *id = client->api.clusterid(client->handle, ASK_MS);
    (void)snprintf(out, size, "%s", text_or(id, ""));
    if (id) client->api.mem_free(client->handle, id);
}

int64_t kafka_latest_end(kafka_client *client, int32_t partition) {
    int64_t first, end;
    return client->api.get_watermark_offsets(client->handle, client->sink->options->topic, partition, &first, &end)
               ? -1
               : end;
}

parka_status kafka_fetch_from(kafka_client *client, int32_t partition, int64_t offset, parka_error *err) {
    buf *fetching = &client->fetching;
    if (fetching->size <= (size_t)partition) buf_fill(fetching, false, (size_t)partition + 1 - fetching->size);
    TRY(buf_status(fetching, err));
    kafka_stop_fetching(client, (size_t)partition);
    if (client->api.consume_start_queue(client->topic, partition, offset, client->queue))
        return err_set(err, PARKA_IO, "cannot read partition %d: %s", partition,
                       client->api.err2str(client->api.last_error()));
    fetching->data[partition] = true;
    return PARKA_OK;
}

static bool changes_key(const kafka_client *client, const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    if (!client->reads_headers || client->api.message_headers(message, &headers)) return false;
    return !client->api.header_get_last(headers, "__debezium.newkey", &value, &size) ||
           !client->api.header_get_last(headers, "__debezium.oldkey", &value, &size);
}

static parka_status deliver_event(kafka_client *client, const rd_kafka_message_t *message, kafka_take_fn *take,
                                  void *context, parka_error *err) {
    kafka_event event = {KAFKA_MESSAGE,
                         message->partition,
                         message->offset,
                         {message->key, message->key_len},
                         .value = {message->payload, message->len}};
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) event.kind = KAFKA_AT_END;
    else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
             message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
        event.kind = KAFKA_OUT_OF_RANGE;
    else if (message->err) return check_error(client, message->err, client->api.message_errstr(message), err);

    if (event.kind == KAFKA_MESSAGE) {
        event.time_ms = client->api.message_timestamp(message, NULL);
        uint64_t of_key = event.key.size ? XXH3_64bits(event.key.at, event.key.size) : 0;
        event.digest = (uint32_t)(XXH3_64bits(event.value.at, event.value.size) + 3 * of_key + (uint64_t)event.time_ms);
        event.changes_key = changes_key(client, message);
    }
    return take(context, &event, err);
}

/* A request for the partitions' ends reaches the thread of each leader. Its answer does not matter. */
static void wake_fetchers(const kafka_client *client) {
    const kafka_library *api = &client->api;
    rd_kafka_topic_partition_list_t *partitions = api->topic_partition_list_new((int)client->fetching.size);
    for (size_t i = 0; i < client->fetching.size; i++) {
        if (client->fetching.data[i])
            api->topic_partition_list_add(partitions, client->sink->options->topic, (int32_t)i)->offset =
                RD_KAFKA_OFFSET_END;
    }
    if (partitions->cnt) (void)api->offsets_for_times(client->handle, partitions, ASK_MS);
    api->topic_partition_list_destroy(partitions);
}

/* Before release 2.2, a thread that finds the queue full sleeps for up to a second, however soon the queue is emptied.
 * So it is woken once there is room. The queue tells only its length, so its bytes are judged by the messages just
 * taken. */
static void keep_fetching(kafka_client *client, size_t taken, size_t taken_bytes) {
    kafka_queue_limits *limits = &client->limits;
    if (limits->wakes_itself) return;

    size_t length = client->api.queue_length(client->queue);
    size_t most = MIN(limits->most_messages, limits->most_bytes / MAX(taken_bytes / taken, (size_t)1));
    limits->was_full |= length + taken >= most - most / 8;
    if (!limits->was_full || length > most - most / 3) return;

    limits->was_full = false;
    if (!client->is_troubled) wake_fetchers(client);
}

/* Another core wrote the messages, so each would otherwise begin with a wait for memory. */
static inline __attribute__((always_inline)) void prefetch_ahead(rd_kafka_message_t *const *messages, size_t count) {
    enum { AHEAD = 8, MOST_BYTES = 512 };
    if (count > 2 * (size_t)AHEAD) {
        __builtin_prefetch(messages[2 * (size_t)AHEAD]);
        __builtin_prefetch(messages[2 * (size_t)AHEAD] + 1);
    }
    size_t bytes = count > AHEAD && messages[AHEAD]->payload ? MIN(messages[AHEAD]->len, (size_t)MOST_BYTES) : 0;
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES) __builtin_prefetch((char *)messages[AHEAD]->payload + at);
}

parka_status kafka_poll(kafka_client *client, int timeout_ms, kafka_take_fn *take, void *context, parka_error *err) {
    kafka_spent *spent = &client->spent;
    rd_kafka_message_t **messages = spent->at + spent->count;
    /* librdkafka waits until it has as many messages as were asked for. So take what is there without waiting, and
     * otherwise wait for one. */
    ssize_t given = client->api.consume_batch_queue(client->queue, 0, messages, POLL_MESSAGES);
    if (!given) given = client->api.consume_batch_queue(client->queue, timeout_ms, messages, 1);
    size_t count = (size_t)MAX(given, 0), bytes = 0;

    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < count; i++) {
        prefetch_ahead(messages + i, count - i);
        bytes += messages[i]->len + messages[i]->key_len;
        rc = deliver_event(client, messages[i], take, context, err);
    }

    spent->count += count;
    spent->bytes += bytes;
    if (count < POLL_MESSAGES || spent->count + POLL_MESSAGES > KAFKA_MOST_SPENT || spent->bytes >= MOST_SPENT_BYTES)
        free_spent(client);
    TRY(rc);

    if (count) keep_fetching(client, count, bytes);
    return check_trouble(client, err);
}
