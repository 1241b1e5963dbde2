/* Ingests each new file under a folder once. A file is new unless the last one taken under its name had its bytes. */
#pragma once

#include "ingest/sink.h"

#define FOLDER_SOURCE "folder"

parka_status folder_feed_run(ingest_sink *sink, parka_error *err);
parka_status folder_feed_lag(ingest_sink *sink, int64_t *out, parka_error *err);
