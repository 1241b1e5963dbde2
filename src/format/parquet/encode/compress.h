#pragma once

#include "format/parquet/encode/snappy.h"
#include "format/parquet/spec.h"

/* Start as {.codec = codec}. Keeps the codec's state between pages. */
typedef struct {
    pq_codec codec;
    void *state;
    const pq_old_version *old; /* Optional: what the next page was before an edit. Only snappy has a use for it. */
} pq_compressor;

/* `in` needs MEM_SLACK after it. `*out` is `in` itself where there is no compression, and else lies in `scratch`. */
parka_status pq_compress(pq_compressor *compressor, span in, buf *scratch, span *out, parka_error *err);
void pq_compressor_clear(pq_compressor *compressor);
