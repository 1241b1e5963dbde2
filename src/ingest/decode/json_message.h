/* Reads JSON messages: plain objects, and Debezium's change events with or without the schema that Kafka Connect's JSON
 * converter wraps them in. Each becomes one flat object in `request->line`, which the JSON reader can take as a row. */
#pragma once

#include "ingest/decode/message.h"

/* Reads the message's value. If the result is a delete that wrote nothing, the caller deletes the message's key. */
parka_status json_message_read_value(message_reader *reader, const message_request *request, message_facts *out,
                                     parka_error *err);
/* Reads the message's key as a delete. */
parka_status json_message_read_key(message_reader *reader, const message_request *request, parka_error *err);
parka_status json_message_adopt_key(message_reader *reader, span key, parka_error *err);
