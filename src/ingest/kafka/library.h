/* librdkafka, loaded when it is first needed, so that parka runs without it. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "util/error.h"

#define KAFKA_FUNCTIONS(each)                                                                                          \
    each(AdminOptions_destroy) each(AdminOptions_new) each(AdminOptions_set_request_timeout) each(ConfigEntry_name)    \
        each(ConfigEntry_value) each(ConfigResource_configs) each(ConfigResource_destroy) each(ConfigResource_error)   \
            each(ConfigResource_new) each(DescribeConfigs) each(DescribeConfigs_result_resources) each(clusterid)      \
                each(conf_destroy) each(conf_get) each(conf_new) each(conf_set) each(conf_set_error_cb)                \
                    each(conf_set_opaque) each(consume_batch_queue) each(consume_start_queue) each(consume_stop)       \
                        each(destroy) each(err2str) each(event_destroy) each(event_error) each(get_watermark_offsets)  \
                            each(header_get_last) each(last_error) each(mem_free) each(message_destroy)                \
                                each(message_errstr) each(message_headers) each(message_timestamp) each(metadata)      \
                                    each(metadata_destroy) each(new) each(poll) each(query_watermark_offsets)          \
                                        each(queue_destroy) each(queue_new) each(queue_poll) each(topic_destroy)       \
                                            each(topic_new)

/* Of release 2.3 and later, so the header that we are built with may lack them. */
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
    bool has_topic_ids; /* All of those are there. */
} kafka_library;

/* PARKA_UNSUPPORTED, with how to install it, if it is missing. It is never unloaded. */
parka_status kafka_library_load(kafka_library *out, parka_error *err);
