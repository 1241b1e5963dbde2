/* Avro messages in Confluent's framing: a zero byte, the schema's id as a big-endian u32, and a bare datum.
 *
 * On arrival a message is only cut down to the datum of its row. A commit then decodes all that share a layout
 * together, a column at a time. */
#pragma once

#include "ingest/decode/message.h"

enum { AVRO_FRAME_BYTES = 5 };

static inline bool avro_is_framed(span bytes) { return bytes.at && bytes.size >= AVRO_FRAME_BYTES && !bytes.at[0]; }

typedef enum { LAYOUT_ROW, LAYOUT_EVENT, LAYOUT_DELETE_EVENT, LAYOUT_KEY } layout_use;

/* How the datums of one schema, and one use, become rows. */
typedef struct {
    const avro_schema *given;
    layout_use use;
    avro_schema record; /* The datum's: the given fields, and then any event columns. */
    col_field decoded;  /* The fields that are used. */
    connect_type type;  /* Of those. */
    size_t null_bytes;  /* About what a row takes as columns, beyond its datum. */
    const char *fault;  /* Why no row can be read with it, or NULL. */
} avro_layout;

static inline const avro_layout *avro_layout_at(const message_reader *reader, uint32_t number) {
    return BUF_ITEMS(&reader->layouts, avro_layout *)[number - 1];
}

/* A delete that leaves no datum is of the message's key. */
parka_status avro_read_value(message_reader *reader, const message_request *request, message_facts *out,
                             parka_error *err);
/* Gives the delete of the message's key. */
parka_status avro_read_key(message_reader *reader, const message_request *request, message_facts *out,
                           parka_error *err);
parka_status avro_adopt_key(message_reader *reader, span key, parka_error *err);

/* Appends the rows of `count` datums, each after its length, to `batch`, which has a column for every declared one. If
 * any is bad this is PARKA_BAD_INPUT, and appends none. */
parka_status avro_append_rows(message_reader *reader, const avro_layout *layout, span datums, size_t count,
                              col_array *batch, parka_error *err);
