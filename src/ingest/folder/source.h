/* Ingests each new file under a folder once. delivery.h says which files are new. */
#pragma once

#include "ingest/folder/record.h"

parka_status folder_source_run(ingest_sink *sink, parka_error *err);
parka_status folder_source_lag(ingest_sink *sink, int64_t *out, parka_error *err);
