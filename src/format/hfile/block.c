#include <inttypes.h>
#include <libdeflate.h>

#include "format/hfile/file.h"
#include "format/hfile/spec.h"
#include "util/limits.h"

#define GREATEST_GZIP_RATIO 1032

static uint32_t crc32c(span bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= bytes.at[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0x82F63B78U & (0 - (crc & 1)));
    }
    return ~crc;
}

static bool checksums_agree(uint8_t type, span covered, uint32_t bytes_per_checksum, span checksums) {
    if (type == HFILE_NO_CHECKSUM) return true;
    if (type > HFILE_CRC32C || !bytes_per_checksum) return false;
    span part;
    while (covered.size && cur_take(&covered, MIN(covered.size, bytes_per_checksum), &part)) {
        uint32_t stored;
        uint32_t actual = type == HFILE_CRC32 ? libdeflate_crc32(0, part.at, part.size) : crc32c(part);
        if (!cur_be32(&checksums, &stored) || stored != actual) return false;
    }
    return true;
}

static parka_status inflate(hfile_cursor *cursor, span in, size_t size, span *out, parka_error *err) {
    if (size > in.size * GREATEST_GZIP_RATIO) {
        return err_set(err, PARKA_CORRUPT, "%zu gzip bytes cannot hold %zu", in.size, size);
    }
    TRY(limit_check_page("an HFile block", in.size, size, err));
    if (!cursor->inflater) cursor->inflater = libdeflate_alloc_decompressor();
    cursor->expanded.size = 0;
    if (!cursor->inflater || !buf_extend(&cursor->expanded, size)) return err_memory(err);
    *out = buf_span(&cursor->expanded);
    if (!size || !libdeflate_gzip_decompress(cursor->inflater, in.at, in.size, cursor->expanded.data, size, NULL)) {
        return PARKA_OK;
    }
    return err_set(err, PARKA_CORRUPT, "an HFile block's gzip data is damaged");
}

parka_status hfile_unpack_block(hfile_cursor *cursor, span *in, const char *magic, span *payload, parka_error *err) {
    const uint8_t *start = in->at;
    span found, body, stored;
    uint32_t body_size, expanded_size, bytes_per_checksum, covered_size;
    uint64_t previous;
    uint8_t checksum_type;
    if (!cur_take(in, HFILE_MAGIC_BYTES, &found) || !span_is(found, magic)) {
        return err_set(err, PARKA_CORRUPT, "the HFile block is not of the kind %s", magic);
    }
    if (!cur_be32(in, &body_size) || !cur_be32(in, &expanded_size) || !cur_be64(in, &previous) ||
        !cur_read(in, &checksum_type, 1) || !cur_be32(in, &bytes_per_checksum) || !cur_be32(in, &covered_size) ||
        !cur_take(in, body_size, &body)) {
        return err_set(err, PARKA_CORRUPT, "an HFile block is cut short");
    }
    /* Hudi's own writer has not always filled in the covered size alike, and gzip has its own end and checksum. */
    if (cursor->file->gzip) return inflate(cursor, body, expanded_size, payload, err);
    if (!cur_take(&body, expanded_size, &stored)) return err_set(err, PARKA_CORRUPT, "an HFile block is cut short");
    if (!checksums_agree(checksum_type, (span){start, HFILE_HEADER_BYTES + stored.size}, bytes_per_checksum, body)) {
        return err_set(err, PARKA_CORRUPT, "an HFile block does not match its checksum");
    }
    *payload = stored;
    return PARKA_OK;
}

parka_status hfile_load_block(hfile_cursor *cursor, hfile_extent at, const char *magic, span *payload,
                              parka_error *err) {
    cursor->stored.size = 0;
    if (!buf_extend(&cursor->stored, at.size)) return err_memory(err);
    TRY(io_read(cursor->file->in, at.offset, cursor->stored.data, at.size, err));
    span in = buf_span(&cursor->stored);
    parka_status rc = hfile_unpack_block(cursor, &in, magic, payload, err);
    return rc ? err_wrap(err, rc, "at byte %" PRIu64, at.offset) : PARKA_OK;
}

hfile_cursor hfile_cursor_of(const hfile *file) {
    return (hfile_cursor){.file = file, .stored = {.mem = file->memory.mem}, .expanded = {.mem = file->memory.mem}};
}

void hfile_cursor_clear(hfile_cursor *cursor) {
    buf_clear(&cursor->stored);
    buf_clear(&cursor->expanded);
    libdeflate_free_decompressor(cursor->inflater);
    cursor->inflater = NULL;
    cursor->block = 0;
    cursor->valid = false;
}
