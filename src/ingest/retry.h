/* Tries a source's quarantined records again, in the order in which they came.
 *
 * A retry is an ingest whose source is the quarantine. Its checkpoint is named "retry:" followed by the source's name.
 * The staged file of each of its commits holds deletes for the records that went into the table, and every retry
 * delivers that file before it reads the quarantine. So a record goes in only once, whoever is killed or races. A
 * record that fails again stays as it is. */
#pragma once

#include "ingest/sink.h"

/* On success the sink is back at the checkpoint that it had. */
parka_status retry_run(ingest_sink *sink, parka_error *err);
