#include "table/files/cache_file.h"

#include "util/encoding/wire.h"

#define CACHE_VERSION 3
#define BLOCK_BYTES ((size_t)32 << 10)

typedef struct {
    const char *first_partition;
    uint64_t size;
} block_place;

typedef VEC(view_file) file_list;

/* ---- Reading ---- */

/* A part that lies outside the file, or fails its checksum, gives a reader that has failed. */
static parka_status read_message(io_input *in, uint64_t offset, uint64_t size, arena *a, wire_reader *out,
                                 parka_error *err) {
    uint8_t *bytes;
    *out = (wire_reader){.a = a, .status = PARKA_CORRUPT};
    if (offset > in->size || size > in->size - offset) return PARKA_OK;

    TRY(ARENA_NEW(a, bytes, size + 1, err));
    TRY(io_read(in, offset, bytes, size, err));
    span message = {bytes, size};
    if (wire_unseal(&message)) *out = (wire_reader){.in = message, .a = a};
    return PARKA_OK;
}

static void take_files(wire_reader *block, file_list *files) {
    while (!block->status && block->in.size) {
        view_file file = {.partition = wire_text(block)};
        file.name = wire_text(block);
        file.completed = wire_text(block);
        file.size = wire_number(block);
        file.is_compacted_log = wire_number(block);
        VEC_PUSH(files, file);
    }
}

static parka_status read_blocks(io_input *in, uint64_t offset, const block_place *places, size_t count,
                                const text_list *partitions, arena *a, file_list *files, bool *out_is_sound,
                                parka_error *err) {
    *out_is_sound = true;
    for (size_t i = 0, next = 0; *out_is_sound && i < count; offset += places[i++].size) {
        size_t first = next;
        while (partitions && next < partitions->count &&
               (i + 1 == count || strcmp(partitions->at[next], places[i + 1].first_partition) < 0))
            next++;

        /* A lone block is always read, so that damage to a small cache is noticed and mended by the next write. */
        if (partitions && next == first && count > 1) continue;
        wire_reader block;
        TRY(read_message(in, offset, places[i].size, a, &block, err));
        take_files(&block, files);
        *out_is_sound = !block.status;
    }
    return PARKA_OK;
}

parka_status cache_file_read(io_input *in, const text_list *partitions, arena *a, stored_cache *out, parka_error *err) {
    uint32_t header_bytes;
    wire_reader header;
    stored_cache stored = {0};
    *out = stored;
    if (in->size < sizeof header_bytes) return PARKA_OK;

    TRY(io_read(in, 0, &header_bytes, sizeof header_bytes, err));
    TRY(read_message(in, sizeof header_bytes, header_bytes, a, &header, err));
    wire_require(&header, wire_number(&header) == CACHE_VERSION);
    stored.requested = wire_text(&header);
    stored.completed = wire_text(&header);
    stored.cache.archived_until = wire_text(&header);

    block_place *places;
    size_t count;
    WIRE_ITEMS(&header, places, count);
    for (size_t i = 0; i < count; i++) {
        places[i].first_partition = wire_text(&header);
        places[i].size = wire_number(&header);
    }
    if (header.status) return header.status == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;

    file_list files = {.mem = a->mem};
    bool is_sound;
    parka_status rc =
        read_blocks(in, sizeof header_bytes + header_bytes, places, count, partitions, a, &files, &is_sound, err);
    if (!rc) rc = VEC_ADOPT(&files, a, &stored.cache.files, &stored.cache.count, err);
    if (!rc && is_sound) *out = stored;
    VEC_CLEAR(&files);
    return rc;
}

/* ---- Printing ---- */

static void put_file(buf *block, const view_file *file) {
    wire_put_text(block, file->partition);
    wire_put_text(block, file->name);
    wire_put_text(block, file->completed);
    buf_put_varint(block, file->size);
    buf_put_varint(block, file->is_compacted_log);
}

/* Returns the number of blocks. */
static size_t put_blocks(const view_cache *cache, buf *places, buf *blocks) {
    const view_file *files = cache->files;
    buf block = {.mem = blocks->mem};
    size_t count = 0;
    for (size_t i = 0; i < cache->count; count++) {
        wire_put_text(places, files[i].partition);
        block.size = 0;
        do put_file(&block, &files[i++]);
        while (i < cache->count && (block.size < BLOCK_BYTES || !strcmp(files[i].partition, files[i - 1].partition)));
        wire_seal(&block);
        buf_put_varint(places, block.size);
        buf_put_span(blocks, buf_span(&block));
    }
    blocks->failed |= block.failed;
    buf_clear(&block);
    return count;
}

parka_status cache_file_print(const stored_cache *stored, buf *out, parka_error *err) {
    buf header = {.mem = out->mem}, places = header, blocks = header;
    buf_put_varint(&header, CACHE_VERSION);
    wire_put_text(&header, stored->requested);
    wire_put_text(&header, stored->completed);
    wire_put_text(&header, stored->cache.archived_until);
    buf_put_varint(&header, put_blocks(&stored->cache, &places, &blocks));
    buf_put_span(&header, buf_span(&places));
    wire_seal(&header);

    buf_put_le32(out, (uint32_t)header.size);
    buf_put_span(out, buf_span(&header));
    buf_put_span(out, buf_span(&blocks));
    out->failed |= header.failed || places.failed || blocks.failed;
    buf_clear(&header);
    buf_clear(&places);
    buf_clear(&blocks);
    return buf_status(out, err);
}
