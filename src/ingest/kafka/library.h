/* librdkafka, loaded when it is first needed, so that parka runs without it. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "util/error.h"

/* clang-format off */
#define KAFKA_FUNCTIONS(X)                                                                                             \
    X(AdminOptions_destroy) X(AdminOptions_new) X(AdminOptions_set_request_timeout)                                    \
    X(ConfigEntry_name) X(ConfigEntry_value)                                                                           \
    X(ConfigResource_configs) X(ConfigResource_destroy) X(ConfigResource_error) X(ConfigResource_new)                  \
    X(DescribeConfigs) X(DescribeConfigs_result_resources) X(clusterid)                                                \
    X(conf_destroy) X(conf_get) X(conf_new) X(conf_set) X(conf_set_error_cb) X(conf_set_opaque)                        \
    X(consume_batch_queue) X(consume_start_queue) X(consume_stop) X(destroy) X(err2str)                                \
    X(event_destroy) X(event_error) X(get_watermark_offsets) X(header_get_last) X(last_error) X(mem_free)              \
    X(message_destroy) X(message_errstr) X(message_headers) X(message_timestamp)                                       \
    X(metadata) X(metadata_destroy) X(new) X(poll) X(query_watermark_offsets)                                          \
    X(offsets_for_times) X(queue_length)                                                                               \
    X(topic_partition_list_add) X(topic_partition_list_destroy) X(topic_partition_list_new)                            \
    X(queue_destroy) X(queue_new) X(queue_poll) X(topic_destroy) X(topic_new)
/* clang-format on */

/* These came with librdkafka 2.3, so the header that we are built with may lack them. */
typedef struct {
    void *(*TopicCollection_of_topic_names)(const char **names, size_t count);
    void (*TopicCollection_destroy)(void *topics);
    void (*DescribeTopics)(rd_kafka_t *handle, const void *topics, const rd_kafka_AdminOptions_t *options,
                           rd_kafka_queue_t *queue);
    const void **(*DescribeTopics_result_topics)(const rd_kafka_event_t *result, size_t *out_count);
    const void *(*TopicDescription_error)(const void *topic);
    const void *(*TopicDescription_topic_id)(const void *topic);
    const char *(*Uuid_base64str)(const void *id);
} kafka_topic_functions;

#define KAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *(name);

typedef struct {
    KAFKA_FUNCTIONS(KAFKA_MEMBER)
    kafka_topic_functions topics;
    bool has_topic_ids; /* All of `topics` were found. */
} kafka_library;

/* PARKA_UNSUPPORTED, with how to install it, if it is missing. It is never unloaded. */
parka_status kafka_library_load(kafka_library *out, parka_error *err);
