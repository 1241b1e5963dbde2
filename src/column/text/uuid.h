/* UUIDs as text and as bytes. Arrow and Parquet bring 16 bytes. A table holds the text, in lower case and with dashes,
 * because Spark can read and write that, and it is its own record key. Both forms sort alike. */
#pragma once

#include "column/array.h"

enum { UUID_BYTES = 16, UUID_TEXT_BYTES = 36 };

/* Takes 32 hexadecimal digits in either case, with the usual four dashes or none, and perhaps in braces. */
bool uuid_parse(span text, uint8_t out[UUID_BYTES]);
void uuid_format(const uint8_t bytes[UUID_BYTES], uint8_t out[UUID_TEXT_BYTES]);

/* Whether text in this column is read as a UUID. Release 0.1.0 stored UUIDs as plain columns of 16 bytes. */
static inline bool uuid_fits(const col_field *field) {
    return field->uuid || (field->kind == COL_FIXED && field->width == UUID_BYTES);
}

/* As text to a string column, and as bytes to any other. */
parka_status uuid_append(col_array *array, const uint8_t bytes[UUID_BYTES], parka_error *err);
