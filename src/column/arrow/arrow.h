/* Converts columns to and from the Arrow C data and stream interfaces.
 *
 * Import copies the data, and maps each of Arrow's variants to the one kind that holds it without loss. Large, view and
 * fixed-size layouts, dictionaries and run ends become plain columns. Small and unsigned integers become the next type
 * that fits, which for uint64 is decimal(20,0). Seconds become milliseconds, date64 becomes days, and intervals without
 * months become durations. An extension type other than UUID becomes its storage type. Anything else is
 * PARKA_UNSUPPORTED, with the column's name.
 *
 * Export hands over the buffers, and gives UUIDs as Arrow's extension type. */
#pragma once

#include "column/source.h"

parka_status col_schema_import(arena *a, const struct ArrowSchema *schema, col_field *out, parka_error *err);
parka_status col_schema_export(mem_pool *mem, const col_field *field, struct ArrowSchema *out, parka_error *err);

/* Moves the buffers out and clears `array`, also on failure. The result needs neither the field nor the caller. */
parka_status col_array_export(col_array *array, struct ArrowArray *out, parka_error *err);

/* Takes over `stream`, also on failure. Large batches are cut, so that none exceeds about `batch_bytes`. */
parka_status col_source_import(mem_pool *mem, struct ArrowArrayStream *stream, size_t batch_bytes, col_source **out,
                               parka_error *err);
/* Takes over `source`, also on failure. A failure of the stream sticks, and parka_stream_status reports it. */
parka_status col_source_export(mem_pool *mem, col_source *source, struct ArrowArrayStream *out, parka_error *err);
/* The memory limit behind a stream that col_source_export made, or 0 for any other. */
uint64_t col_stream_memory_limit(const struct ArrowArrayStream *stream);
