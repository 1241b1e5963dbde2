/* What Debezium's change events have in common, whether they come as JSON or as Avro.
 *
 * An event is an envelope with four main members. `op` is c (create), r (read by a snapshot), u (update) or d (delete).
 * `before` and `after` are images of the row, and `source` says where in the database's log the change lies. */
#pragma once

#include "ingest/sink.h"

typedef enum {
    MESSAGE_ROW,
    MESSAGE_MOVE,    /* A row whose key may until now have been in another partition. */
    MESSAGE_DELETE,  /* Of the key, in whichever partition it is. */
    MESSAGE_NOTHING, /* A Kafka tombstone that only repeats the delete before it. */
} message_kind;

/* What a message does, beyond the row that it carries. */
typedef struct {
    message_kind kind;
    char op;           /* Debezium's, or 0. */
    bool has_old_key;  /* It is an update whose `before` has another key, which must be deleted. */
    bool has_position; /* `change` is the database's own log position, which no other change shares. */
    uint64_t change;   /* Equal for the delete and the insert that a change of key becomes. 0 if unknown. */
    uint32_t layout;   /* Of an Avro row, from 1. JSON has 0. */
} message_facts;

/* An event column is one that Hudi's Streamer adds to each row from the envelope. Hudi's Debezium payloads order rows
 * by some of them. */
typedef struct {
    const char *name;
    const char *member;
    enum { FROM_ENVELOPE, FROM_SOURCE, FROM_FILE_AND_POSITION } from;
    col_kind kind;
} event_column;

enum { NUM_EVENT_COLUMNS = 12 };

typedef struct {
    size_t count;
    const event_column *at[NUM_EVENT_COLUMNS];
    bool order_deletes; /* The table is ordered by these columns alone, so a delete needs their values too. */
} event_columns;

/* The event columns that the table has, or that are among its ordering or partition fields. */
event_columns event_columns_of(const ingest_sink *sink);
/* Appends a value of `_event_seq`: the number at the end of a binlog's name, a dot, and the position in the binlog. */
void event_put_sequence(span file, int64_t position, buf *out);

/* Gives the letter of `op`. Refuses an event that the table cannot take, such as a truncation, or an update where there
 * is no key. */
parka_status envelope_take_op(const ingest_sink *sink, span op, char *out, parka_error *err);

/* Whether a message's member becomes the column at the start of `path`. */
bool member_is_column(const char *member, const char *path);

/* A table that does not exist yet, and for which the user gave no key, adopts the key fields of the messages. */
static inline bool sink_wants_key(const ingest_sink *sink) { return !sink->state && !sink->key_fields.count; }
/* Makes these fields the table's key. `names` holds them one after the other, each ended by a NUL. */
parka_status envelope_adopt_key(ingest_sink *sink, span names, parka_error *err);
