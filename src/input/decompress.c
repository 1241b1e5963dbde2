#include "input/decompress.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "util/limits.h"

enum {
    STEP_BYTES = 256 << 10,
    GZIP_ONLY = 16, /* zlib expects a gzip header if this is added to the window bits. */
};

typedef struct {
    const char *name;
    ZSTD_DCtx *zstd; /* NULL for gzip. */
    z_stream gzip;
    bool between_frames; /* The last frame has ended. Files that were joined end to end have several. */
    uint8_t compressed[STEP_BYTES], plain[STEP_BYTES];
} decompressor;

static parka_status step_zstd(decompressor *decoder, ZSTD_inBuffer *in, size_t *out_size, parka_error *err) {
    ZSTD_outBuffer out = {decoder->plain, sizeof decoder->plain, 0};
    size_t left = ZSTD_decompressStream(decoder->zstd, &out, in);
    if (ZSTD_isError(left))
        return err_set(err, PARKA_BAD_INPUT, "%s cannot be unpacked as zstd: %s", decoder->name,
                       ZSTD_getErrorName(left));
    decoder->between_frames = !left;
    *out_size = out.pos;
    return PARKA_OK;
}

static parka_status step_gzip(decompressor *decoder, ZSTD_inBuffer *in, size_t *out_size, parka_error *err) {
    z_stream *z = &decoder->gzip;
    if (decoder->between_frames) inflateReset(z);
    z->next_in = decoder->compressed + in->pos;
    z->avail_in = (uInt)(in->size - in->pos);
    z->next_out = decoder->plain;
    z->avail_out = sizeof decoder->plain;

    int code = inflate(z, Z_NO_FLUSH);
    if (code == Z_MEM_ERROR) return err_memory(err);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR)
        return err_set(err, PARKA_BAD_INPUT, "%s cannot be unpacked as gzip: %s", decoder->name,
                       z->msg ? z->msg : "damaged");
    decoder->between_frames = code == Z_STREAM_END;
    in->pos = in->size - z->avail_in;
    *out_size = sizeof decoder->plain - z->avail_out;
    return PARKA_OK;
}

static parka_status decompress_into(decompressor *decoder, io_input *input, int fd, parka_error *err) {
    uint64_t bytes_left = limit_expanded_bytes(input->size);
    for (uint64_t offset = 0; offset < input->size; offset += STEP_BYTES) {
        ZSTD_inBuffer in = {decoder->compressed, MIN(input->size - offset, (uint64_t)STEP_BYTES), 0};
        size_t out_size = 0;
        TRY(io_read(input, offset, decoder->compressed, in.size, err));
        /* A full output buffer may mean that the decoder has more to give, even with no input left. */
        while (in.pos < in.size || (out_size == sizeof decoder->plain && !decoder->between_frames)) {
            TRY((decoder->zstd ? step_zstd : step_gzip)(decoder, &in, &out_size, err));
            if (!limit_spend(&bytes_left, out_size)) return limit_refuse_ratio(err, decoder->name);
            TRY(io_write_fd(fd, (span){decoder->plain, out_size}, "a scratch file", err));
        }
    }
    return decoder->between_frames ? PARKA_OK
                                   : err_set(err, PARKA_BAD_INPUT, "%s is compressed, and cut off", decoder->name);
}

parka_status input_decompress(mem_pool *mem, io_input *input, const char *name, io_input **out, parka_error *err) {
    uint8_t head[4] = {0};
    *out = NULL;
    TRY(io_read(input, 0, head, MIN(input->size, sizeof head), err));

    /* pzstd starts with a frame that is to be skipped. */
    bool is_zstd = !memcmp(head, "\x28\xB5\x2F\xFD", 4) || !memcmp(head, "\x50\x2A\x4D\x18", 4);
    if (!is_zstd && memcmp(head, "\x1F\x8B", 2) != 0) return PARKA_OK;

    decompressor *decoder;
    int fd = -1;
    TRY(MEM_NEW(mem, decoder, 1, err));
    decoder->name = name;
    if (is_zstd) decoder->zstd = ZSTD_createDCtx();
    bool ready = is_zstd ? decoder->zstd != NULL : inflateInit2(&decoder->gzip, MAX_WBITS + GZIP_ONLY) == Z_OK;

    parka_status rc = ready ? io_scratch_file(NULL, &fd, err) : err_memory(err);
    if (!rc) rc = decompress_into(decoder, input, fd, err);
    if (!rc) rc = io_open_fd(mem, fd, name, out, err);
    else if (fd >= 0) close(fd);

    if (is_zstd) ZSTD_freeDCtx(decoder->zstd);
    else inflateEnd(&decoder->gzip);
    mem_free(decoder);
    return rc;
}
