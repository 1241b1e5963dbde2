/* Decompresses Parquet pages, with any of the codecs that parka reads. */
#pragma once

#include "format/parquet/spec.h"
#include "util/buf.h"

/* Start as {.codec = codec}. Keeps the codec's state between pages. */
typedef struct {
    pq_codec codec;
    void *state;
} pq_decompressor;

/* PARKA_UNSUPPORTED, with the codec's name, unless it can be read. */
parka_status pq_codec_check(pq_codec codec, parka_error *err);

/* `in`, which has MEM_SLACK after it, must give exactly `size` bytes. `*out` is `in` itself where there is no
 * compression, and else lies in `scratch`. */
parka_status pq_decompress(pq_decompressor *decompressor, span in, size_t size, buf *scratch, span *out,
                           parka_error *err);
void pq_decompressor_clear(pq_decompressor *decompressor);
