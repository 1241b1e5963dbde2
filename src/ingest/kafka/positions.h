/* Where the ingest stands in each partition, spelt as Hudi's Streamer does: "<topic>,<partition>:<next offset>,...". */
#pragma once

#include "ingest/kafka/client.h"

typedef struct {
    int64_t next;       /* Negative until it is known. */
    int64_t first, end; /* When it was last asked. */
    bool placed;        /* `next` has been held against those. */
    bool caught_up;     /* It has come to `end`. */
} kafka_position;

typedef struct {
    ingest_sink *sink;
    kafka_client *client;
    buf partitions;  /* A kafka_position for each. */
    bool resumes;    /* The ingest has begun, so a partition that it does not know is read from 0. */
    bool only_looks; /* Nothing is fetched, and lost offsets are no failure. */
} kafka_positions;

static inline size_t positions_count(const kafka_positions *p) { return BUF_COUNT(&p->partitions, kafka_position); }
static inline kafka_position *positions_at(const kafka_positions *p, size_t partition) {
    return &BUF_ITEMS(&p->partitions, kafka_position)[partition];
}

/* From the sink's checkpoint, or from a later one of Hudi's Streamer. The caller clears `partitions`. */
parka_status positions_load(ingest_sink *sink, kafka_client *client, kafka_positions *out, parka_error *err);
void positions_spell(const kafka_positions *p, buf *out);

/* Asks for the topic's partitions, and starts fetching those that are not placed: all of them, or if the cluster does
 * not answer none. Offsets that are gone are PARKA_HISTORY_CLEANED, unless the user lets them be skipped. */
parka_status positions_place(kafka_positions *p, parka_error *err);
bool positions_are_placed(const kafka_positions *p);
bool positions_caught_up(const kafka_positions *p);
int64_t positions_lag(const kafka_positions *p);
