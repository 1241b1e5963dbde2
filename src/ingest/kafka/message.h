/* Turns a Kafka message into one JSON object on one line: the row that it carries, or the key that it deletes. */
#pragma once

#include "ingest/kafka/connect_types.h"
#include "ingest/sink.h"

typedef enum {
    MESSAGE_ROW,
    MESSAGE_MOVE,   /* A row whose key may until now have been in another partition. */
    MESSAGE_DELETE, /* Of the key, in whichever partition it is. */
} message_kind;

typedef struct {
    const ingest_sink *sink;
    bool debezium;
    buf text, scratch, name;
    connect_types key_types, row_types;
    arena a;
    col_field declared; /* Every column whose type a message's schema has told. */
} message_reader;

void message_reader_init(const ingest_sink *sink, bool debezium, message_reader *out);
void message_reader_clear(message_reader *reader);

/* Appends the object, without a line end. A bad message is PARKA_BAD_INPUT, and may leave part of one. */
parka_status message_read(message_reader *reader, span key, span value, buf *out, message_kind *out_kind,
                          parka_error *err);
