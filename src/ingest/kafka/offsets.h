/* Where the ingest stands in each partition, formatted as Hudi's Streamer does: "<topic>,<partition>:<next
 * offset>,...". */
#pragma once

#include "ingest/kafka/client.h"

typedef struct {
    int64_t next;       /* Negative until it is known. */
    int64_t first, end; /* When it was last asked. */
    bool placed;        /* `next` has been held against those. */
    bool caught_up;     /* It has come to `end`. */
    bool at_end;        /* The latest fetch found nothing more. */
    int64_t latest_ms;  /* The time of its latest message. */
    int64_t reached;    /* The furthest that `next` has been, before messages were deferred. */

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
    buf partitions;   /* A kafka_offset for each. */
    bool resumes;     /* The ingest has begun, so a partition that it does not know is read from 0. */
    bool only_looks;  /* Nothing is fetched, and lost offsets are no failure. */
    bool has_same_id; /* The topic's id is known, and is the checkpoint's. */
    bool has_lost;    /* A loss was accepted since the last commit, so equal offsets may mean other messages. */
    int64_t now_ms;   /* Since 1970. The caller keeps it fresh. */
} kafka_offsets;

static inline size_t offsets_count(const kafka_offsets *p) { return BUF_COUNT(&p->partitions, kafka_offset); }
static inline kafka_offset *offsets_at(const kafka_offsets *p, size_t partition) {
    return &BUF_ITEMS(&p->partitions, kafka_offset)[partition];
}

/* From the sink's checkpoint, or from a later one of Hudi's Streamer. The caller clears `partitions`. */
parka_status offsets_load(ingest_sink *sink, kafka_client *client, kafka_offsets *out, parka_error *err);
void offsets_format(const kafka_offsets *p, buf *out);

/* Asks for the topic's partitions, and starts fetching those that are not placed: all of them, or if the cluster does
 * not answer none. Offsets that are gone are PARKA_HISTORY_CLEANED, unless the user lets them be skipped. */
parka_status offsets_place(kafka_offsets *p, parka_error *err);
/* Stops fetching, so that offsets_place holds everything against the topic again. */
void offsets_doubt(kafka_offsets *p);
/* Goes back to a message that has been read. It is fetched again once it is placed. */
void offsets_rewind(kafka_offsets *p, size_t partition, int64_t offset, uint32_t digest);
/* Goes to the oldest message there is. */
void offsets_start_over(kafka_offsets *p, size_t partition);
/* `err` says what was lost. Fails, unless the user lets that be skipped. */
parka_status offsets_accept_loss(kafka_offsets *p, parka_error *err);

static inline void offsets_note_sure(const kafka_offsets *p, kafka_offset *at) {
    at->sure_ms = p->now_ms;
    at->was_sure = true;
}

bool offsets_are_placed(const kafka_offsets *p);
bool offsets_caught_up(const kafka_offsets *p);
int64_t offsets_lag(const kafka_offsets *p);
