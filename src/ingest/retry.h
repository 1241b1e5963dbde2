/* Tries a source's quarantined records again, in the order in which they came.
 *
 * A retry is an ingest whose source is the quarantine, under the checkpoint "retry:" and the source's name. Its
 * commit's staged file holds the deletes of the records that went in, and each retry delivers that staged file before
 * it reads the quarantine, so a record goes in once whoever is killed or races. A record that fails again is left as it
 * is. */
#pragma once

#include "ingest/sink.h"

/* Leaves the sink at the checkpoint that it had. */
parka_status retry_run(ingest_sink *sink, parka_error *err);
