/* The messages that wait for the next commit. JSON waits as JSON Lines, which the text reader then turns into columns,
 * and Avro as datums. Every message has a line, if only an empty one, so that a line's number says which message it is.
 */
#pragma once

#include "format/text/bad_records.h"
#include "format/text/reader.h"
#include "ingest/decode/message.h"
#include "ingest/kafka/offsets.h"

#define NO_MESSAGE UINT32_MAX

typedef struct {
    int64_t offset;
    size_t line_start, kept_start;
    int32_t partition;
    int32_t key_bytes, value_bytes; /* In `kept`, or negative. A reason follows them there. */
    uint32_t digest;
    uint32_t layout, datum_start; /* Of Avro. */
    uint8_t kind;
    bool unreadable; /* Found on arrival. */
    bool rejected;   /* By the text reader, in this pass. */
    bool refused;    /* By the write, in any pass. */
    bool deferred;   /* It is no part of this commit, and will be fetched again. */
    bool is_old_key; /* It is no message of its own, but the delete that the one before it implies. */
} held_message;

static inline bool held_has_row(const held_message *held) {
    return !held->unreadable && !held->rejected && !held->deferred && held->kind != MESSAGE_NOTHING;
}

/* A delete or an insert that may be one half of a change of key. */
typedef struct {
    uint64_t id, key_digest;
    int64_t time_ms;
    uint32_t message, partner;
    bool deletes;
    bool is_announced;  /* Debezium's header says that it is such a half. */
    bool needs_partner; /* It is an insert with gaps, or a delete whose insert may have some. */
} held_change;

typedef struct {
    ingest_load load;
    text_bad_records bad_lines;
    ingest_sink *sink;
    message_reader reader;
    text_options text_options;
    buf messages, lines, datums;
    buf kept;         /* What the quarantine needs beyond the lines: keys, envelopes and reasons. */
    buf changes;      /* Of held_change. */
    buf gaps;         /* For each, a uint32 message and the member's name with its NUL. */
    buf last_deletes; /* For each partition a uint64: the digest of its latest message's key, if that was a delete
                         event. */
    size_t records;   /* The messages that are part of this commit. */
    size_t rows;      /* Those of them that bring a row. */
    size_t num_gaps, most_gaps;
    size_t null_bytes;        /* What Avro's rows will take beyond their datums. */
    size_t most_stored_bytes; /* That filling the gaps may read. */
    size_t stopper;           /* The bad message that failed the latest commit, or COL_ABSENT. */
    struct kafka_batch_rows *reading;
    bool is_stale;     /* A row that others were moved or dropped for has turned out bad. */
    bool is_too_large; /* The latest commit failed on `most_stored_bytes`. */
} kafka_batch;

/* `out` must not move, and the caller clears it even after a failure. */
parka_status kafka_batch_init(ingest_sink *sink, kafka_batch *out, parka_error *err);
void kafka_batch_clear(kafka_batch *batch);

/* Unless bad messages are quarantined, one that cannot be read is a failure, and is not added. */
parka_status kafka_batch_add(kafka_batch *batch, const kafka_event *event, parka_error *err);
bool kafka_batch_is_full(const kafka_batch *batch);
void kafka_batch_reset(kafka_batch *batch);
void kafka_batch_defer(kafka_batch *batch, size_t index);
/* Quarantines the message, or makes it the stopper and fails. `reason` is NULL for a message that has its own. */
parka_status kafka_batch_reject(kafka_batch *batch, size_t index, const char *reason, parka_error *err);

static inline size_t kafka_batch_count(const kafka_batch *batch) { return BUF_COUNT(&batch->messages, held_message); }
static inline held_message *kafka_batch_message(const kafka_batch *batch, size_t index) {
    return &BUF_ITEMS(&batch->messages, held_message)[index];
}
