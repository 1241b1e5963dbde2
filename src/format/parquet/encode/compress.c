#include "format/parquet/encode/compress.h"

#include <libdeflate.h>
#include <lz4.h>
#include <strings.h>
#include <zstd.h>

#include "format/parquet/writer.h"

#define GZIP_LEVEL 4
#define ZSTD_LEVEL 3
#define SAMPLE_BYTES ((size_t)4096)
/* Snappy is faster to read, and its pages can be spliced. So Huffman coding must be this much smaller. */
#define HUFFMAN_MOST_SHARE 0.75

parka_status pq_codec_parse(const char *name, pq_codec *out, parka_error *err) {
    static const struct {
        const char *name;
        pq_codec codec;
    } known[] = {{"none", PQ_UNCOMPRESSED}, {"uncompressed", PQ_UNCOMPRESSED},
                 {"snappy", PQ_SNAPPY},     {"gzip", PQ_GZIP},
                 {"zstd", PQ_ZSTD},         {"lz4_raw", PQ_LZ4_RAW}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcasecmp(name, known[i].name) != 0) continue;
        *out = known[i].codec;
        return PARKA_OK;
    }
    return err_set(err, PARKA_BAD_INPUT, "cannot write compression '%s': use none, snappy, gzip, zstd or lz4_raw",
                   name);
}

/* Each gives the compressed size, or 0 when out of memory. */

static size_t with_gzip(pq_compressor *compressor, span in, buf *out) {
    if (!compressor->state) compressor->state = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor->state || !buf_reserve(out, libdeflate_gzip_compress_bound(compressor->state, in.size))) return 0;
    return libdeflate_gzip_compress(compressor->state, in.at, in.size, out->data, out->capacity);
}

static span sample_of(span in, size_t tail_bytes) {
    size_t size = MIN(tail_bytes, SAMPLE_BYTES);
    return (span){in.at + in.size - size - (tail_bytes - size) / 2, size};
}

static double estimate_huffman_bytes(span in, size_t tail_bytes) {
    double coded = pq_huffman_ratio(sample_of(in, tail_bytes)) * (double)tail_bytes;
    return (double)(in.size - tail_bytes + PQ_HUFFMAN_MOST_TREE_BYTES) + coded;
}

/* A leaf's later pages may be unlike its first, so snappy looks for matches in a sample of each. */
static bool suits_huffman(const pq_compressor *compressor, span in, buf *scratch) {
    if (!compressor->by_data || compressor->tail_bytes <= in.size / 2) return false;
    span sample = sample_of(in, compressor->tail_bytes);
    pq_snappy_compress(sample, scratch);
    double ratio = (double)scratch->size / (double)sample.size;
    scratch->size = 0;
    return ratio > HUFFMAN_MOST_SHARE || ratio > pq_huffman_ratio(sample);
}

static size_t with_huffman(pq_compressor *compressor, span in, buf *out) {
    pq_zstd_huffman_compress(&compressor->huffman, in, in.size - compressor->tail_bytes, out);
    return out->failed ? 0 : out->size;
}

static size_t with_zstd(pq_compressor *compressor, span in, buf *out) {
    if (suits_huffman(compressor, in, out)) return with_huffman(compressor, in, out);
    if (!compressor->state) compressor->state = ZSTD_createCCtx();
    if (!compressor->state || !buf_reserve(out, ZSTD_compressBound(in.size))) return 0;
    size_t size = ZSTD_compressCCtx(compressor->state, out->data, out->capacity, in.at, in.size, ZSTD_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

static size_t with_lz4(span in, buf *out) {
    int bound = LZ4_compressBound((int)in.size);
    if (!buf_reserve(out, (size_t)bound)) return 0;
    return (size_t)LZ4_compress_default((const char *)in.at, (char *)out->data, (int)in.size, bound);
}

static size_t with_snappy(const pq_compressor *compressor, span in, buf *out) {
    if (compressor->old) pq_snappy_splice(in, compressor->old, out);
    else if (compressor->stores_as_literal || compressor->never_searches) pq_snappy_store(in, out);
    else pq_snappy_compress(in, out);
    return out->failed ? 0 : out->size;
}

parka_status pq_compress(pq_compressor *compressor, span in, buf *scratch, span *out, parka_error *err) {
    size_t size;
    scratch->size = 0;
    switch (compressor->codec) {
    case PQ_UNCOMPRESSED: *out = in; return PARKA_OK;
    case PQ_SNAPPY: size = with_snappy(compressor, in, scratch); break;
    case PQ_GZIP: size = with_gzip(compressor, in, scratch); break;
    case PQ_ZSTD: size = with_zstd(compressor, in, scratch); break;
    case PQ_LZ4_RAW: size = with_lz4(in, scratch); break;
    default: return err_set(err, PARKA_UNSUPPORTED, "cannot write Parquet codec %d", compressor->codec);
    }
    *out = (span){scratch->data, size};
    return size ? PARKA_OK : err_memory(err);
}

parka_status pq_compress_choosing(pq_compressor *compressor, span in, buf *scratch, span *out, parka_error *err) {
    TRY(pq_compress(compressor, in, scratch, out, err));
    if (compressor->codec != PQ_SNAPPY || compressor->never_searches || compressor->tail_bytes < SAMPLE_BYTES)
        return PARKA_OK;
    if (estimate_huffman_bytes(in, compressor->tail_bytes) > HUFFMAN_MOST_SHARE * (double)out->size) return PARKA_OK;

    compressor->codec = PQ_ZSTD;
    return pq_compress(compressor, in, scratch, out, err);
}

void pq_compressor_clear(pq_compressor *compressor) {
    if (compressor->codec == PQ_GZIP) libdeflate_free_compressor(compressor->state);
    else if (compressor->codec == PQ_ZSTD) ZSTD_freeCCtx(compressor->state);
    compressor->state = NULL;
}
