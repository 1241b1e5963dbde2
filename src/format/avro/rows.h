/* Converts between batches and Avro records as log blocks hold them: each is a big-endian i32 length and a bare
 * datum. */
#pragma once

#include "column/array.h"
#include "format/avro/schema.h"

/* Appends `count` records from the front of `in` to `batch`. Its columns are any subset, in any order, of those that
 * avro_schema_to_field gives for `schema`; the others are skipped. */
parka_status avro_rows_decode(const avro_schema *schema, span *in, size_t count, col_array *batch, parka_error *err);

/* Encodes every row of `batch`, whose columns are those of `schema`, in order. */
parka_status avro_rows_encode(const avro_schema *schema, const col_array *batch, buf *out, parka_error *err);
