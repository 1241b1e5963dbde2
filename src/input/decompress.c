#include "input/decompress.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "util/limits.h"

enum { STEP_BYTES = 256 << 10, GZIP_ONLY = 16 };

typedef struct {
    const char *name;
    ZSTD_DCtx *zstd; /* NULL for gzip. */
    z_stream gzip;
    bool between_frames; /* Files that were joined end to end hold several. */
    uint8_t packed[STEP_BYTES], plain[STEP_BYTES];
} unpacker;

static parka_status step_zstd(unpacker *u, ZSTD_inBuffer *in, size_t *made, parka_error *err) {
    ZSTD_outBuffer out = {u->plain, sizeof u->plain, 0};
    size_t left = ZSTD_decompressStream(u->zstd, &out, in);
    if (ZSTD_isError(left))
        return err_set(err, PARKA_BAD_INPUT, "%s cannot be unpacked as zstd: %s", u->name, ZSTD_getErrorName(left));
    u->between_frames = !left;
    *made = out.pos;
    return PARKA_OK;
}

static parka_status step_gzip(unpacker *u, ZSTD_inBuffer *in, size_t *made, parka_error *err) {
    z_stream *z = &u->gzip;
    if (u->between_frames) inflateReset(z);
    z->next_in = u->packed + in->pos;
    z->avail_in = (uInt)(in->size - in->pos);
    z->next_out = u->plain;
    z->avail_out = sizeof u->plain;
    int code = inflate(z, Z_NO_FLUSH);
    if (code == Z_MEM_ERROR) return err_memory(err);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR)
        return err_set(err, PARKA_BAD_INPUT, "%s cannot be unpacked as gzip: %s", u->name, z->msg ? z->msg : "damaged");
    u->between_frames = code == Z_STREAM_END;
    in->pos = in->size - z->avail_in;
    *made = sizeof u->plain - z->avail_out;
    return PARKA_OK;
}

static parka_status unpack_into(unpacker *u, io_input *input, int fd, parka_error *err) {
    uint64_t bytes_left = limit_expanded_bytes(input->size);
    for (uint64_t offset = 0; offset < input->size; offset += STEP_BYTES) {
        ZSTD_inBuffer in = {u->packed, MIN(input->size - offset, (uint64_t)STEP_BYTES), 0};
        size_t made = 0;
        TRY(io_read(input, offset, u->packed, in.size, err));
        while (in.pos < in.size || (made == sizeof u->plain && !u->between_frames)) {
            TRY((u->zstd ? step_zstd : step_gzip)(u, &in, &made, err));
            if (!limit_spend(&bytes_left, made)) return limit_refuse_ratio(err, u->name);
            TRY(io_write_fd(fd, (span){u->plain, made}, "a scratch file", err));
        }
    }
    return u->between_frames ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "%s is compressed, and cut off", u->name);
}

parka_status input_decompress(mem_pool *mem, io_input *input, const char *name, io_input **out, parka_error *err) {
    uint8_t head[4] = {0};
    *out = NULL;
    TRY(io_read(input, 0, head, MIN(input->size, sizeof head), err));
    /* pzstd starts with a frame that is to be skipped. */
    bool is_zstd = !memcmp(head, "\x28\xB5\x2F\xFD", 4) || !memcmp(head, "\x50\x2A\x4D\x18", 4);
    if (!is_zstd && memcmp(head, "\x1F\x8B", 2) != 0) return PARKA_OK;
    unpacker *u;
    int fd = -1;
    TRY(MEM_NEW(mem, u, 1, err));
    u->name = name;
    if (is_zstd) u->zstd = ZSTD_createDCtx();
    bool ready = is_zstd ? u->zstd != NULL : inflateInit2(&u->gzip, MAX_WBITS + GZIP_ONLY) == Z_OK;
    parka_status rc = ready ? io_scratch_file(NULL, &fd, err) : err_memory(err);
    if (!rc) rc = unpack_into(u, input, fd, err);
    if (!rc) rc = io_open_fd(mem, fd, name, out, err);
    else if (fd >= 0) close(fd);
    if (is_zstd) ZSTD_freeDCtx(u->zstd);
    else inflateEnd(&u->gzip);
    mem_free(u);
    return rc;
}
