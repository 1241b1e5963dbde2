/* Presents quarantined records as the load of one commit. They are read by the same code that read them first: messages
 * go into a kafka_batch, and lines are joined into a text file in memory. */
#pragma once

#include "ingest/file_load.h"
#include "ingest/kafka/batch.h"
#include "util/vec.h"

typedef struct {
    ingest_sink *sink;
    ingest_load *load; /* That of `batch` or of `reading`. */
    quarantined_record *records;
    size_t count;
    bool is_whole_file; /* The one record stands for a file, whose own bad records are new ones. */

    kafka_batch batch;
    file_load reading;
    size_t num_user_options;
    input_file file;
    buf path, text;
    VEC(uint64_t) first_lines; /* For each record, the line of `text` on which it starts. */
} retry_batch;

/* `out` must not move, and the caller clears it even after a failure. */
parka_status retry_batch_init(ingest_sink *sink, retry_batch *out, parka_error *err);
void retry_batch_clear(retry_batch *batch);

/* Sorts records into the order in which the source had them. */
void retry_sort(quarantined_record *records, size_t count);
/* How many of the first records, at least one and at most `most`, can be read together. */
size_t retry_count_alike(const quarantined_record *records, size_t most);
/* Makes the records the load. PARKA_BAD_INPUT if they cannot be read, as when their file has changed. */
parka_status retry_batch_fill(retry_batch *batch, quarantined_record *records, size_t count, parka_error *err);
/* The record that the load has rejected, or NULL if that is none of them. */
quarantined_record *retry_batch_find(const retry_batch *batch, const bad_record *bad);
