/* Tracks where the ingest stands in each partition of a topic. The checkpoint stores that in the format of Hudi's
 * Streamer: "<topic>,<partition>:<next offset>,...".
 *
 * A partition is placed once its next offset has been checked against the range that Kafka has, and fetching has
 * started there. Only messages of placed partitions are taken. */
#pragma once

#include <assert.h>

#include "ingest/kafka/client.h"
#include "util/vec.h"

typedef struct {
    int64_t next;       /* The offset to read next. Negative until it is known. */
    int64_t first, end; /* The range that Kafka had when it was last asked. */
    bool placed;
    bool caught_up;    /* `next` has reached `end`. */
    bool at_end;       /* The latest fetch found nothing more. */
    int64_t latest_ms; /* The time of its latest message. */
    int64_t reached;   /* The furthest that `next` has been, before messages were deferred. */

    /* For continuity.h. */
    int64_t mark_offset; /* Of a message at or before `next`, or negative. */
    uint32_t mark;       /* Its digest. */
    int64_t sure_ms;     /* Nothing that is still to be read can have been compacted before this time. 0 if unknown. */
    bool was_sure;       /* In this run. */
    bool is_being_checked;
} kafka_offset;

typedef struct {
    ingest_sink *sink;
    kafka_client *client;
    VEC(kafka_offset) partitions;
    bool resumes;     /* The ingest has begun, so a partition that it does not know is read from 0. */
    bool only_looks;  /* Only the lag is wanted: nothing is fetched, and lost offsets are no failure. */
    bool has_same_id; /* The topic's id is known, and is the checkpoint's. */
    bool has_lost;    /* A loss was accepted since the last commit, so equal offsets may mean other messages. */
    int64_t now_ms;   /* Since 1970. The caller keeps it fresh. */
} kafka_offsets;

static inline size_t offsets_count(const kafka_offsets *offsets) { return offsets->partitions.count; }
static inline kafka_offset *offsets_at(const kafka_offsets *offsets, size_t partition) {
    assert(partition < offsets->partitions.count);
    return &offsets->partitions.at[partition];
}

/* Loads the offsets from the sink's checkpoint, or from a later one of Hudi's Streamer. The caller clears
 * `partitions`. */
parka_status offsets_load(ingest_sink *sink, kafka_client *client, kafka_offsets *out, parka_error *err);
void offsets_format(const kafka_offsets *offsets, buf *out);

/* Asks for the topic's partitions, and places those that are not placed: all of them, or none if the cluster does not
 * answer. Offsets that Kafka no longer has give PARKA_HISTORY_CLEANED, unless the user lets them be skipped. */
parka_status offsets_place(kafka_offsets *offsets, parka_error *err);
/* Stops all fetching, so that offsets_place checks the topic and every partition again. */
void offsets_unplace(kafka_offsets *offsets);
/* Goes back to a message that has been read. It is fetched again once the partition is placed. */
void offsets_rewind(kafka_offsets *offsets, size_t partition, int64_t offset, uint32_t digest);
/* Goes to the oldest message there is. */
void offsets_start_over(kafka_offsets *offsets, size_t partition);
/* On entry `err` says what was lost. Fails with that, unless the user lets losses be skipped. */
parka_status offsets_accept_loss(kafka_offsets *offsets, parka_error *err);

/* Notes that the reader is up to date with the partition now. */
static inline void offsets_note_sure(const kafka_offsets *offsets, kafka_offset *cursor) {
    cursor->sure_ms = offsets->now_ms;
    cursor->was_sure = true;
}

bool offsets_are_placed(const kafka_offsets *offsets);
bool offsets_caught_up(const kafka_offsets *offsets);
int64_t offsets_lag(const kafka_offsets *offsets);
