/* Reads and writes delete blocks, which list record keys, each with an optional ordering value. */
#pragma once

#include "column/array.h"
#include "format/log/block.h"

/* Appends a row for each entry to `keys`, a string array, and to `ordering`, a struct array with a member for each of
 * the table's ordering fields, or NULL to ignore them. A null struct means "delete whatever is there": the entry had no
 * value, int 0, or a value that cannot be compared with those fields. Reads versions 1 and 2 (Kryo) and 3 (Avro). */
parka_status log_deletes_read(const log_block *block, col_array *keys, col_array *ordering, parka_error *err);

/* Whether log_deletes_write stores values of these ordering fields. It writes none if Spark could not compare one of
 * them in a delete block: binary, fixed, enum, nested, or a decimal with over 15 digits on either side of its point. */
bool log_deletes_keep_ordering(const col_field *ordering_struct);

/* Appends whole blocks of version 3. `ordering` is as above, and each value is written in its physical type. A row with
 * a null member has none, which is written as a 32-bit 0, in a second block: hudi-rs rejects one that mixes types. */
parka_status log_deletes_write(const char *instant, span schema_json, const char *partition, const col_array *keys,
                               const col_array *ordering, buf *out, parka_error *err);
