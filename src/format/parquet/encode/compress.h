/* Compresses the body of a page with its leaf's codec, and chooses that codec where the options leave it open. */
#pragma once

#include "format/parquet/encode/snappy.h"
#include "format/parquet/encode/zstd_huffman.h"
#include "format/parquet/spec.h"

/* Start as {.codec = codec}. Keeps the codec's state between pages. */
typedef struct {
    pq_codec codec;
    void *state;
    bool by_data;      /* Under zstd, a page gets Huffman coding alone if a search for matches would not pay. */
    size_t tail_bytes; /* How much of the page's end is the bytes of values, and not levels or packed numbers. */
    pq_zstd_huffman huffman;

    /* Hints for a page that is being edited, which only snappy has a use for. */
    const pq_old_version *old; /* The stored page, whose matches can be taken over; or NULL. */
    bool stores_as_literal;    /* A search for matches would find too few to pay. */
    bool never_searches;       /* The same, for every page of the leaf. */
} pq_compressor;

/* `in` needs MEM_SLACK after it. `*out` is `in` itself where there is no compression, and else lies in `scratch`. */
parka_status pq_compress(pq_compressor *compressor, span in, buf *scratch, span *out, parka_error *err);
/* The same for a leaf's first page, by which the codec may change from snappy to zstd. */
parka_status pq_compress_choosing(pq_compressor *compressor, span in, buf *scratch, span *out, parka_error *err);
void pq_compressor_clear(pq_compressor *compressor);
