/* All rows of a batch of messages as one array, in the order of their messages. Avro needs this, because each layout is
 * decoded by itself, and so do gaps, which are filled from other rows. */
#pragma once

#include "ingest/kafka/batch.h"

typedef struct {
    kafka_batch *batch;
    col_array rows;
    buf numbers; /* For each row a uint32: its message. */
} assembly;

/* `out` has the rows of the JSON messages. This adds those of Avro, fills the gaps, and rejects what is bad. It fails
 * with the batch's `is_too_large` set if the values for the gaps outgrow their share of memory. */
parka_status assembly_complete(assembly *out, parka_error *err);
