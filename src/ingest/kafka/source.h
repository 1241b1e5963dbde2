/* Ingests a Kafka topic. The offsets live in the table's commits, and nowhere else. */
#pragma once

#include "ingest/sink.h"

parka_status kafka_source_run(ingest_sink *sink, parka_error *err);
parka_status kafka_source_lag(ingest_sink *sink, int64_t *out, parka_error *err);
