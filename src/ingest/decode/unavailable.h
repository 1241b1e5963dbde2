/* Recognises the placeholder that Debezium sends in place of a large value that an update did not change (PostgreSQL's
 * TOAST).
 *
 * The placeholder has a form for each type: the text itself; its bytes, also in base64 or hex; an array with that one
 * element, or with each byte as a number; a UUID made from it; and an hstore that maps it to itself. */
#pragma once

#include "format/avro/value.h"

typedef struct {
    span bytes;
    span texts[6];
    span uuid;
} unavailable_forms;

/* `setting` is the connector's unavailable.value.placeholder, or NULL for its default. The result lives in `a`. */
parka_status unavailable_forms_of(arena *a, const char *setting, unavailable_forms *out, parka_error *err);

/* Each of these says whether a value is the placeholder. Here `value` is valid JSON, with MEM_SLACK after it. */
parka_status unavailable_in_json(const unavailable_forms *forms, span value, buf *scratch, bool *out, parka_error *err);
bool unavailable_in_avro(const unavailable_forms *forms, const avro_value *value);
