/* Assembles the rows of a range of messages into one array, in the order of the messages. Plain JSON is streamed and
 * needs none of this. Avro needs it because each layout is decoded separately, and gaps (see gaps.h) need it because
 * they are filled from other rows. */
#pragma once

#include "ingest/kafka/batch.h"

typedef struct {
    kafka_batch *batch;
    uint32_t first_message, end_message; /* With gaps, the whole batch. */
    col_array rows;
    vec_u32 numbers; /* For each row, its message. */
} assembly;

/* `out` starts with the rows of the JSON messages. This adds those of the Avro messages, fills the gaps, and rejects
 * what is bad. If the stored values that the gaps need outgrow their share of memory, it fails and sets the batch's
 * `is_too_large`. */
parka_status assembly_complete(assembly *out, parka_error *err);
