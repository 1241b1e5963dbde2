/* The ingest of a folder. It lists the folder at intervals, and commits each new file once. delivery.h decides which
 * files are new. */
#pragma once

#include "ingest/folder/record.h"

parka_status folder_source_run(ingest_sink *sink, parka_error *err);
/* Counts the files that wait, and changes nothing. */
parka_status folder_source_lag(ingest_sink *sink, int64_t *out, parka_error *err);
