/* Columns to and from the Arrow C interfaces.
 *
 * Import copies, and maps Arrow's variants to the one kind that holds them without loss: large, view and fixed-size
 * layouts, dictionaries and run ends to plain columns; small and unsigned integers to the next that fits (uint64 to
 * decimal(20,0)); seconds to milliseconds; date64 to days; intervals without months to durations; extension types, but
 * for UUIDs, to their storage. Anything else is PARKA_UNSUPPORTED with the column's name. Export gives UUIDs as Arrow's
 * extension type. */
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
