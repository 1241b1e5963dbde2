#include "format/parquet/decode/decompress.h"

#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

#include "format/parquet/decode/snappy.h"
#include "util/limits.h"

static const struct {
    const char *name;
    size_t greatest_ratio; /* What the format allows, so that a damaged size is not allocated. 0 if unsupported. */
} codecs[] = {
    [PQ_UNCOMPRESSED] = {"uncompressed", 1},
    [PQ_SNAPPY] = {"snappy", 22},
    [PQ_GZIP] = {"gzip", 1032},
    [PQ_LZO] = {"LZO", 0},
    [PQ_BROTLI] = {"brotli", 0},
    [PQ_LZ4] = {"lz4", 255},
    [PQ_ZSTD] = {"zstd", 32768},
    [PQ_LZ4_RAW] = {"lz4_raw", 255},
};

parka_status pq_codec_check(pq_codec codec, parka_error *err) {
    if (codec >= COUNT_OF(codecs)) return err_set(err, PARKA_UNSUPPORTED, "compression codec %u is unknown", codec);
    if (codecs[codec].greatest_ratio) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "%s compression is not supported", codecs[codec].name);
}

static bool inflate_members(struct libdeflate_decompressor *state, span in, uint8_t *out, size_t size) {
    while (size) {
        size_t used;
        size_t made;
        if (libdeflate_gzip_decompress_ex(state, in.at, in.size, out, size, &used, &made)) return false;
        in = (span){in.at + used, in.size - used};
        out += made;
        size -= made;
    }
    return true;
}

/* Gives the bytes made, or a negative number. */
static int lz4_block(span in, uint8_t *out, size_t room) {
    return LZ4_decompress_safe((const char *)in.at, (char *)out, (int)in.size, (int)room);
}

/* Hadoop writes frames of: size u32 | blocks of (stored size u32 | block), big-endian. */
static bool lz4_hadoop(span in, uint8_t *out, size_t size) {
    uint32_t frame_left;
    while (cur_be32(&in, &frame_left)) {
        if (frame_left > size) return false;
        size -= frame_left;
        while (frame_left) {
            uint32_t stored;
            span block;
            if (!cur_be32(&in, &stored) || !cur_take(&in, stored, &block)) return false;
            int made = lz4_block(block, out, frame_left);
            if (made <= 0) return false;
            out += made;
            frame_left -= (uint32_t)made;
        }
    }
    return !size && !in.size;
}

static bool expand(const pq_decompressor *d, span in, uint8_t *out, size_t size) {
    switch (d->codec) {
    case PQ_SNAPPY: return pq_snappy_expand(in, out, size);
    case PQ_GZIP: return inflate_members(d->state, in, out, size);
    case PQ_ZSTD: return ZSTD_decompressDCtx(d->state, out, size, in.at, in.size) == size;
    default: /* Under the old LZ4 code, some writers framed their blocks and some did not. */
        return (d->codec == PQ_LZ4 && lz4_hadoop(in, out, size)) || lz4_block(in, out, size) == (int)size;
    }
}

static bool size_is_possible(pq_codec codec, span in, size_t size) {
    if (codec == PQ_UNCOMPRESSED) return size == in.size;
    if (size > INT32_MAX || in.size > INT32_MAX || size > in.size * codecs[codec].greatest_ratio) return false;
    return codec != PQ_ZSTD || ZSTD_findFrameCompressedSize(in.at, in.size) != in.size ||
           ZSTD_getFrameContentSize(in.at, in.size) >= size; /* An unknown size is the greatest. */
}

static bool make_state(pq_decompressor *d) {
    if (d->state || (d->codec != PQ_GZIP && d->codec != PQ_ZSTD)) return true;
    d->state = d->codec == PQ_GZIP ? (void *)libdeflate_alloc_decompressor() : (void *)ZSTD_createDCtx();
    return d->state;
}

parka_status pq_decompress(pq_decompressor *decompressor, span in, size_t size, buf *scratch, span *out,
                           parka_error *err) {
    pq_codec codec = decompressor->codec;
    TRY(pq_codec_check(codec, err));
    *out = (span){in.at, size};
    if (!size) return PARKA_OK; /* Writers disagree on whether to compress nothing. */
    if (!size_is_possible(codec, in, size)) {
        return err_set(err, PARKA_CORRUPT, "%zu %s bytes cannot hold %zu", in.size, codecs[codec].name, size);
    }
    if (codec == PQ_UNCOMPRESSED) return PARKA_OK;
    TRY(limit_check_page("a Parquet page", in.size, size, err));
    scratch->size = 0;
    if (!buf_extend(scratch, size) || !make_state(decompressor)) return err_memory(err);
    *out = buf_span(scratch);
    if (expand(decompressor, in, scratch->data, size)) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the %s data is damaged", codecs[codec].name);
}

void pq_decompressor_clear(pq_decompressor *decompressor) {
    if (decompressor->codec == PQ_GZIP) libdeflate_free_decompressor(decompressor->state);
    if (decompressor->codec == PQ_ZSTD) ZSTD_freeDCtx(decompressor->state);
    decompressor->state = NULL;
}
