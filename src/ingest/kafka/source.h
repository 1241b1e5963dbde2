/* The ingest of a Kafka topic. It polls for messages, and commits them when the interval is over or the batch is full.
 * The offsets are stored in the table's commits, and nowhere else. */
#pragma once

#include "ingest/sink.h"

parka_status kafka_source_run(ingest_sink *sink, parka_error *err);
/* Counts the offsets that have not been ingested, and changes nothing. */
parka_status kafka_source_lag(ingest_sink *sink, int64_t *out, parka_error *err);
