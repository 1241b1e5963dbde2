#include "util/byte_spool.h"

#include <stddef.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)30 << 10)
#define SCRATCH_NAME "the scratch file"

typedef struct byte_chunk {
    uint8_t *bytes;  /* NULL if it was spilled. */
    uint64_t offset; /* In the scratch file. */
} byte_chunk;

void byte_area_init(byte_area *area, mem_pool *mem, const char *folder, uint64_t budget_bytes) {
    *area = (byte_area){.mem = mem, .folder = folder, .spare_bytes = budget_bytes, .fd = -1};
    pthread_mutex_init(&area->lock, NULL);
}

void byte_area_clear(byte_area *area) {
    if (!area->mem) return;
    if (area->fd >= 0) close(area->fd);
    pthread_mutex_destroy(&area->lock);
    *area = (byte_area){0};
}

static parka_status keep_chunk(byte_area *area, span bytes, byte_chunk *out, parka_error *err) {
    *out = (byte_chunk){.offset = area->file_bytes};
    if (area->spare_bytes >= bytes.size) {
        if (!(out->bytes = mem_alloc(area->mem, bytes.size))) return err_memory(err);
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a chunk is full, so it has bytes.
        memcpy(out->bytes, bytes.at, bytes.size);
        area->spare_bytes -= bytes.size;
        return PARKA_OK;
    }

    if (area->fd < 0) TRY(io_scratch_file(area->folder, &area->fd, err));
    area->file_bytes += bytes.size;
    return io_write_fd(area->fd, bytes, SCRATCH_NAME, err);
}

static parka_status seal_tail(byte_spool *spool, parka_error *err) {
    byte_chunk chunk;
    if (!VEC_RESERVE(&spool->chunks, 1)) return err_memory(err);
    pthread_mutex_lock(&spool->area->lock);
    parka_status rc = keep_chunk(spool->area, buf_span(&spool->tail), &chunk, err);
    pthread_mutex_unlock(&spool->area->lock);
    if (rc) return rc;

    VEC_PUSH(&spool->chunks, chunk);
    spool->tail.size = 0;
    return PARKA_OK;
}

parka_status byte_spool_put(byte_spool *spool, span bytes, parka_error *err) {
    for (span part; bytes.size && cur_take(&bytes, MIN(bytes.size, CHUNK_BYTES - spool->tail.size), &part);) {
        buf_put_span(&spool->tail, part);
        TRY(buf_status(&spool->tail, err));
        spool->input.size += part.size;
        if (spool->tail.size == CHUNK_BYTES) TRY(seal_tail(spool, err));
    }
    return PARKA_OK;
}

static parka_status write_bytes(io_output *self, span bytes, parka_error *err) {
    return byte_spool_put((byte_spool *)(void *)((char *)self - offsetof(byte_spool, output)), bytes, err);
}

static parka_status read_bytes(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const byte_spool *spool = (const byte_spool *)self;
    for (uint8_t *to = into; size;) {
        size_t number = (size_t)(offset / CHUNK_BYTES), start = (size_t)(offset % CHUNK_BYTES);
        size_t taken = MIN(size, CHUNK_BYTES - start);
        byte_chunk chunk = number < spool->chunks.count ? spool->chunks.at[number] : (byte_chunk){spool->tail.data, 0};
        if (chunk.bytes) memcpy(to, chunk.bytes + start, taken);
        else TRY(io_read_fd(spool->area->fd, chunk.offset + start, to, taken, SCRATCH_NAME, err));

        to += taken;
        offset += taken;
        size -= taken;
    }
    return PARKA_OK;
}

byte_spool byte_spool_new(byte_area *area) {
    return (byte_spool){.input.read = read_bytes,
                        .output.write = write_bytes,
                        .area = area,
                        .chunks.mem = area->mem,
                        .tail.mem = area->mem};
}

void byte_spool_clear(byte_spool *spool) {
    if (!spool->area) return;
    pthread_mutex_lock(&spool->area->lock);
    for (size_t i = 0; i < spool->chunks.count; i++) {
        if (spool->chunks.at[i].bytes) spool->area->spare_bytes += CHUNK_BYTES;
        mem_free(spool->chunks.at[i].bytes);
    }
    pthread_mutex_unlock(&spool->area->lock);

    VEC_CLEAR(&spool->chunks);
    buf_clear(&spool->tail);
    spool->input.size = 0;
}
