/* Runs a source for as long as the user wants: it starts the source again after a temporary error, and records how the
 * run ended, for `supervisor_status`. */
#pragma once

#include "ingest/sink.h"

typedef parka_status source_run_fn(ingest_sink *sink, parka_error *err);

/* `sink` comes from sink_init. `err` is not NULL. */
parka_status supervisor_run(ingest_sink *sink, source_run_fn *run, parka_error *err);

/* Gives the JSON array of parka_ingest_status. It has the sink's own ingest, with `lag`; or if that is negative, every
 * ingest that has a checkpoint in the table. */
parka_status supervisor_status(ingest_sink *sink, int64_t lag, buf *out, parka_error *err);
