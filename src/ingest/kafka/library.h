/* librdkafka, loaded when it is first needed, so that parka runs without it. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "util/error.h"

#define KAFKA_FUNCTIONS(each)                                                                                          \
    each(clusterid) each(conf_destroy) each(conf_get) each(conf_new) each(conf_set) each(conf_set_error_cb)            \
        each(conf_set_opaque) each(consume_batch_queue) each(consume_start_queue) each(consume_stop) each(destroy)     \
            each(err2str) each(get_watermark_offsets) each(last_error) each(mem_free) each(message_destroy)            \
                each(message_errstr) each(metadata) each(metadata_destroy) each(new) each(poll)                        \
                    each(query_watermark_offsets) each(queue_destroy) each(queue_new) each(topic_destroy)              \
                        each(topic_new)

#define KAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *(name);

typedef struct {
    KAFKA_FUNCTIONS(KAFKA_MEMBER)
} kafka_library;

/* PARKA_UNSUPPORTED, with how to install it, if it is missing. It is never unloaded. */
parka_status kafka_library_load(kafka_library *out, parka_error *err);
