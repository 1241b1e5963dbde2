/* Reads Avro messages in Confluent's framing: a zero byte, the schema's id as a big-endian u32, and a datum, which is
 * Avro's word for one encoded value.
 *
 * The work has two stages. On arrival a message is only cut down to the datum of its row, and given a layout, which
 * says how such datums become rows. At the commit, all datums that share a layout are decoded together, a column at a
 * time. */
#pragma once

#include <assert.h>

#include "ingest/decode/message.h"

enum { AVRO_FRAME_BYTES = 5 };

static inline bool avro_is_framed(span bytes) { return bytes.at && bytes.size >= AVRO_FRAME_BYTES && !bytes.at[0]; }
static inline bool message_is_avro(const message_reader *reader, span bytes) {
    return reader->registry.url && avro_is_framed(bytes);
}

/* What a datum is. */
typedef enum {
    LAYOUT_ROW,          /* A whole message. */
    LAYOUT_EVENT,        /* A change event's `after`. */
    LAYOUT_DELETE_EVENT, /* A delete event's `before`. */
    LAYOUT_KEY,          /* A message's key, which is to be deleted. */
} layout_use;

/* How the datums of one schema, and one use, become rows. */
typedef struct avro_layout {
    const avro_schema *given;
    layout_use use;
    avro_schema record; /* Of the stored datum: the given fields, and then any event columns. */
    col_field decoded;  /* The fields that are used. */
    connect_type type;  /* Of `decoded`. */
    size_t null_bytes;  /* About what a row takes as columns, beyond its datum. */
    const char *fault;  /* Why no row can be read with it, or NULL. */
} avro_layout;

/* Layouts are numbered from 1. */
static inline const avro_layout *avro_layout_at(const message_reader *reader, uint32_t number) {
    assert(number >= 1 && number <= reader->layouts.count);
    return reader->layouts.at[number - 1];
}

/* Reads the message's value. If the result is a delete with no layout, the caller deletes the message's key. */
parka_status avro_read_value(message_reader *reader, const message_request *request, message_facts *out,
                             parka_error *err);
/* Reads the message's key as a delete. */
parka_status avro_read_key(message_reader *reader, const message_request *request, message_facts *out,
                           parka_error *err);
parka_status avro_adopt_key(message_reader *reader, span key, parka_error *err);

/* Decodes `count` datums, each preceded by its length, and appends their rows to `batch`, which has every declared
 * column. If any datum is bad, gives PARKA_BAD_INPUT and appends nothing. */
parka_status avro_append_rows(message_reader *reader, const avro_layout *layout, span datums, size_t count,
                              col_array *batch, parka_error *err);
