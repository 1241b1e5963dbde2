/* The Kafka messages that wait for the next commit. JSON waits as JSON Lines, which the text reader later turns into
 * columns, and Avro waits as datums. Every message has a line, if only an empty one, so that a line's number says which
 * message it is.
 *
 * batch.c gathers the messages, and batch_rows.c reads them as the rows of a commit. */
#pragma once

#include <assert.h>

#include "format/text/bad_records.h"
#include "format/text/reader.h"
#include "ingest/decode/message.h"
#include "ingest/kafka/early_survey.h"
#include "ingest/kafka/offsets.h"
#include "util/vec.h"

#define NO_MESSAGE UINT32_MAX

typedef struct {
    int64_t offset;
    size_t line_start, kept_start;
    int32_t partition;
    int32_t key_bytes, value_bytes; /* Their sizes in `kept`, or negative if they are not there. */
    uint32_t digest;
    uint32_t layout, datum_start; /* Of Avro. */
    uint8_t kind;                 /* A message_kind. */
    bool unreadable;              /* Found bad on arrival. The reason follows its key and value in `kept`. */
    bool rejected;                /* By the text reader, in this pass. */
    bool refused;                 /* By the write, in any pass. */
    bool deferred;                /* It is no part of this commit, and will be fetched again. */
    bool is_old_key; /* It is no message of its own, but the delete of the old key of the update before it. */
} batch_message;

static inline bool batch_message_has_row(const batch_message *message) {
    return !message->unreadable && !message->rejected && !message->deferred && message->kind != MESSAGE_NOTHING;
}

/* When a row's key changes, Debezium sends a delete and an insert. This is a delete or an insert that may be one half
 * of such a pair. */
typedef struct {
    uint64_t id; /* Equal for the two halves. */
    uint64_t key_digest;
    int64_t time_ms;
    uint32_t message;
    uint32_t partner; /* The other half's message, or NO_MESSAGE. Set by deferral_pair. */
    bool deletes;
    bool is_announced;  /* Debezium's header says that it is such a half. */
    bool needs_partner; /* It is an insert with gaps, or a delete whose insert may have some. */
} key_change_half;

typedef struct {
    ingest_load load;
    text_bad_records bad_lines;
    ingest_sink *sink;
    message_reader reader;
    text_options text_options;
    early_survey survey;
    VEC(batch_message) messages;
    buf lines, datums;
    buf kept; /* What the quarantine needs beyond the lines: keys, envelopes and reasons. */
    VEC(key_change_half) changes;
    buf gaps; /* For each gap a uint32 message, a gap_kind's byte, and the member's name with its NUL. */
    /* For each partition, the digest of its latest message's key if that was a delete event, and otherwise 0. */
    VEC(uint64_t) last_deletes;
    size_t records; /* The number of messages that are part of this commit. */
    size_t rows;    /* Those of them that bring a row. */
    size_t num_gaps, most_gaps;
    size_t null_bytes;                /* What Avro's rows will take beyond their datums. */
    size_t most_stored_bytes;         /* The most that filling the gaps may read from the table. */
    size_t failed_message;            /* The bad message that failed the latest commit, or COL_ABSENT. */
    struct kafka_batch_rows *reading; /* The current pass. */
    bool is_stale;     /* A row that others were moved or dropped for has turned out bad, so another pass is needed. */
    bool is_too_large; /* The latest commit failed on `most_stored_bytes`. */
} kafka_batch;

/* `out` must not move, and the caller clears it even after a failure. */
parka_status kafka_batch_init(ingest_sink *sink, kafka_batch *out, parka_error *err);
void kafka_batch_clear(kafka_batch *batch);

/* Unless bad messages are quarantined, one that cannot be read is a failure, and is not added. */
parka_status kafka_batch_add(kafka_batch *batch, const kafka_event *event, parka_error *err);
bool kafka_batch_is_full(const kafka_batch *batch);
void kafka_batch_reset(kafka_batch *batch);
/* Takes the message out of this commit. */
void kafka_batch_defer(kafka_batch *batch, size_t index);
/* Quarantines the message. Without a quarantine, makes it `failed_message` and fails. `reason` is NULL for an
 * unreadable message, which has its own. */
parka_status kafka_batch_reject(kafka_batch *batch, size_t index, const char *reason, parka_error *err);

/* Fills the slots of `load` and `bad_lines`. For kafka_batch_init. */
void kafka_batch_init_load(kafka_batch *batch);
/* For kafka_batch_add, before the first message. */
parka_status kafka_batch_start_survey(kafka_batch *batch, parka_error *err);

static inline size_t kafka_batch_count(const kafka_batch *batch) { return batch->messages.count; }
static inline batch_message *kafka_batch_message(const kafka_batch *batch, size_t index) {
    assert(index < batch->messages.count);
    return &batch->messages.at[index];
}
