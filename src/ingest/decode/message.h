/* Turns a Kafka message into the row that it carries, or the key that it deletes. JSON becomes one object on one line
 * (json_message.h), and Avro becomes one datum (avro_message.h). Neither is turned into columns yet: that happens for a
 * whole batch at the commit. */
#pragma once

#include "ingest/decode/connect_values.h"
#include "ingest/decode/envelope.h"
#include "ingest/decode/registry.h"
#include "ingest/decode/unavailable.h"
#include "ingest/kafka/gaps.h"
#include "util/vec.h"

typedef enum { FORMAT_JSON, FORMAT_AVRO, FORMAT_DEBEZIUM } message_format;

/* A schema of Connect's JSON converter, which comes with every message and seldom changes. */
typedef struct {
    arena a;
    span text;
    connect_type type;
    bool is_declared; /* Its columns have been added to the reader's `declared`. */
} json_schema;

typedef struct {
    ingest_sink *sink;
    message_format format;
    const col_field *given_types; /* By the user. */
    arena a;
    unavailable_forms unavailable;
    event_columns events;
    connect_decoder decoder;
    buf text, key_text, scratch, name; /* Reused from message to message. */
    json_schema key_schema, row_schema;
    schema_registry registry; /* Zeroed if there is none. */
    VEC(struct avro_layout *) layouts;
    col_field declared; /* Every column whose type a message's schema has told. */
    buf gaps;           /* Of the latest message: for each, a gap_kind's byte, the member's name and a NUL. */
} message_reader;

/* The caller clears `out` even after a failure. */
parka_status message_reader_init(ingest_sink *sink, const col_field *given_types, message_reader *out,
                                 parka_error *err);
void message_reader_clear(message_reader *reader);

typedef struct {
    span key, value;
    bool wants_old_key; /* For an update that changes the key: give the delete of the old key, not the row. */
    buf *line;          /* Takes JSON, without a line end. */
    buf *datum;         /* Takes Avro, after its length. */
} message_request;

/* A bad message is PARKA_BAD_INPUT, and may leave part of a row. */
parka_status message_read(message_reader *reader, const message_request *request, message_facts *out, parka_error *err);

/* Makes `out` a copy of `stored`, which may be NULL, widened to hold `incoming`. A column matches by its own name or by
 * the name that it had in the input. */
parka_status columns_widen(arena *a, const col_field *stored, const col_field *incoming, col_field *out,
                           parka_error *err);

/* ---- For json_message.c and avro_message.c ---- */

/* Fits the types of a row's members to the columns that the user declared, or that the table has. */
void message_fit_types(const message_reader *reader, connect_type *row);
/* Adds the row's columns to `declared`, and widens those that are there. */
parka_status message_declare(message_reader *reader, const col_field *row, parka_error *err);
/* If the table is to adopt the messages' key, and `key` is an object or a record, makes its members the key fields. */
parka_status message_adopt_key(message_reader *reader, span key, parka_error *err);
void message_add_gap(message_reader *reader, gap_kind kind, const char *member);
/* Tells the user if the decoder has cut digits from its latest column. */
parka_status message_note_cut(message_reader *reader, parka_error *err);
