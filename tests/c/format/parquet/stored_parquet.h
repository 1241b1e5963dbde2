/* Reads Parquet from memory, for the decoder's tests. */
#pragma once

#include "check.h"
#include "format/parquet/reader.h"

typedef struct {
    io_input input; /* First, so that a read can find the rest. */
    buf bytes;
    uint64_t bytes_read;
    pq_file *file;
} stored_parquet;

/* Opens `stored->bytes`, closing what was open before. */
parka_status stored_open(stored_parquet *stored);
void stored_clear(stored_parquet *stored);
/* Reads the marked rows of a column, or all, into `out`, which the caller clears even after a failure. */
parka_status stored_read(const stored_parquet *stored, size_t group, size_t column, const uint8_t *keep,
                         col_array *out);
