/* Turns a Kafka message into the row that it carries, or the key that it deletes: JSON into one object on one line, and
 * Avro into one datum. */
#pragma once

#include "ingest/decode/connect_values.h"
#include "ingest/decode/envelope.h"
#include "ingest/decode/registry.h"
#include "ingest/decode/unavailable.h"
#include "ingest/kafka/gaps.h"

typedef enum { FORMAT_JSON, FORMAT_AVRO, FORMAT_DEBEZIUM } message_format;

/* A schema of Connect's JSON converter, which comes with every message and seldom changes. */
typedef struct {
    arena a;
    span text;
    connect_type type;
    bool is_declared;
} json_schema;

typedef struct {
    ingest_sink *sink;
    message_format format;
    const col_field *given_types; /* By the user. */
    arena a;
    unavailable_forms unavailable;
    event_columns events;
    connect_decoder decoder;
    buf text, key_text, scratch, name;
    json_schema key_schema, row_schema;
    schema_registry registry; /* Zeroed if there is none. */
    buf layouts;              /* Pointers to the Avro layouts. */
    col_field declared;       /* Every column whose type a message's schema has told. */
    buf gaps;                 /* Of the latest message: for each, a gap_kind's byte, the member's name and a NUL. */
} message_reader;

/* The caller clears `out` even after a failure. */
parka_status message_reader_init(ingest_sink *sink, const col_field *given_types, message_reader *out,
                                 parka_error *err);
void message_reader_clear(message_reader *reader);

typedef struct {
    span key, value;
    bool wants_old_key; /* Of an update that has one: the delete of that, instead of the row. */
    buf *line;          /* Takes JSON, without a line end. */
    buf *datum;         /* Takes Avro, after its length. */
} message_request;

/* A bad message is PARKA_BAD_INPUT, and may leave part of a row. */
parka_status message_read(message_reader *reader, const message_request *request, message_facts *out, parka_error *err);

/* `out` is `stored`, which may be NULL, grown to hold `incoming`. Both ways of naming a column are known to it. */
parka_status columns_widen(arena *a, const col_field *stored, const col_field *incoming, col_field *out,
                           parka_error *err);

/* Fits the members of a struct to the columns that exist. */
void message_fit_types(const message_reader *reader, connect_type *row);
/* Adds them to the declared columns, which grow to hold them. */
parka_status message_declare(message_reader *reader, const col_field *row, parka_error *err);
/* Gives a table that wants one the fields of this key, if it is an object or a record. */
parka_status message_adopt_key(message_reader *reader, span key, parka_error *err);
void message_add_gap(message_reader *reader, gap_kind kind, const char *member);
/* Tells the user if the decoder has cut digits from its latest column. */
parka_status message_note_cut(message_reader *reader, parka_error *err);
