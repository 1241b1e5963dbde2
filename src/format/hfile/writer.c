#include "format/hfile/writer.h"

#include <libdeflate.h>

#include "format/hfile/spec.h"
#include "util/digest/checksum.h"

#define DEFAULT_BLOCK_BYTES (16 << 10)
#define BYTES_PER_CHECKSUM 16384
#define GZIP_LEVEL 1
#define COMPARATOR "org.apache.hudi.io.storage.HoodieHBaseKVComparator"

/* What HBase keeps after a row: no column family, the latest timestamp, and the type Put. */
static const uint8_t key_tail[] = {0, 0x7F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 4};

struct hfile_writer {
    io_output *to;
    hfile_options options;
    struct libdeflate_compressor *deflater;
    buf cells, block, index, info, first_key, last_key;
    uint64_t offset, last_data_offset, num_rows, num_blocks, key_bytes, value_bytes, data_bytes;
};

parka_status hfile_writer_new(mem_pool *mem, io_output *to, hfile_options options, hfile_writer **out,
                              parka_error *err) {
    hfile_writer *w;
    *out = NULL;
    TRY(MEM_NEW(mem, w, 1, err));
    w->to = to;
    w->options = options;
    if (!options.block_bytes) w->options.block_bytes = DEFAULT_BLOCK_BYTES;
    w->cells = w->block = w->index = w->info = w->first_key = w->last_key = (buf){.mem = mem};
    w->deflater = options.gzip ? libdeflate_alloc_compressor(GZIP_LEVEL) : NULL;
    if (options.gzip && !w->deflater) {
        hfile_writer_free(w);
        return err_memory(err);
    }
    *out = w;
    return PARKA_OK;
}

void hfile_writer_free(hfile_writer *writer) {
    if (!writer) return;
    buf *held[] = {&writer->cells, &writer->block,     &writer->index,
                   &writer->info,  &writer->first_key, &writer->last_key};
    for (size_t i = 0; i < COUNT_OF(held); i++) buf_clear(held[i]);
    libdeflate_free_compressor(writer->deflater);
    mem_free(writer);
}

static void put_vint(buf *out, uint64_t value) {
    int size = value < 128 ? 0 : (71 - __builtin_clzll(value)) / 8;
    buf_put_byte(out, (uint8_t)(size ? -112 - size : (int)value));
    while (size--) buf_put_byte(out, (uint8_t)(value >> (8 * size)));
}

static void put_row(buf *out, span row) {
    buf_put(out, (uint8_t[]){(uint8_t)(row.size >> 8), (uint8_t)row.size}, 2);
    buf_put_span(out, row);
}

static size_t varint_size(uint64_t value) { return (size_t)(70 - __builtin_clzll(value | 1)) / 7; }

static void put_number(buf *out, unsigned id, uint64_t value) {
    buf_put_varint(out, id << 3 | HFILE_WIRE_VARINT);
    buf_put_varint(out, value);
}

static void put_bytes_head(buf *out, unsigned id, size_t size) {
    buf_put_varint(out, id << 3 | HFILE_WIRE_BYTES);
    buf_put_varint(out, size);
}

static void put_bytes(buf *out, unsigned id, span bytes) {
    put_bytes_head(out, id, bytes.size);
    buf_put_span(out, bytes);
}

static parka_status send(hfile_writer *w, const buf *bytes, parka_error *err) {
    TRY(buf_status(bytes, err));
    w->offset += bytes->size;
    return w->to->write(w->to, buf_span(bytes), err);
}

static void put_payload(hfile_writer *w, span payload) {
    buf *out = &w->block;
    if (!payload.at) payload = span_of_text("");
    if (!w->deflater) {
        buf_put_span(out, payload);
    } else if (buf_reserve(out, libdeflate_gzip_compress_bound(w->deflater, payload.size))) {
        out->size += libdeflate_gzip_compress(w->deflater, payload.at, payload.size, out->data + out->size,
                                              out->capacity - out->size);
    }
}

/* Also notes the block's place in `index`, unless that is NULL. */
static parka_status send_block(hfile_writer *w, const char *magic, span payload, buf *index, parka_error *err) {
    if (payload.size > INT32_MAX / 2) return err_set(err, PARKA_BAD_INPUT, "an HFile block cannot hold over 1 GB");
    buf *out = &w->block;
    out->size = 0;
    buf_fill(out, 0, HFILE_HEADER_BYTES);
    put_payload(w, payload);
    size_t covered = out->size;
    buf_fill(out, 0, (covered + BYTES_PER_CHECKSUM - 1) / BYTES_PER_CHECKSUM * 4);
    TRY(buf_status(out, err));

    size_t size = out->size;
    out->size = 0; /* Back to the header, now that its sizes are known. */
    buf_put_text(out, magic);
    buf_put_be32(out, (uint32_t)(size - HFILE_HEADER_BYTES));
    buf_put_be32(out, (uint32_t)payload.size);
    buf_put_be64(out, UINT64_MAX);
    buf_put_byte(out, HFILE_CRC32);
    buf_put_be32(out, BYTES_PER_CHECKSUM);
    buf_put_be32(out, (uint32_t)covered);
    for (out->size = covered; out->size < size;) {
        size_t at = (out->size - covered) / 4 * BYTES_PER_CHECKSUM;
        buf_put_be32(out, libdeflate_crc32(0, out->data + at, MIN(covered - at, BYTES_PER_CHECKSUM)));
    }
    if (index) {
        buf_put_be64(index, w->offset);
        buf_put_be32(index, (uint32_t)size);
    }
    return send(w, out, err);
}

static parka_status flush_rows(hfile_writer *w, parka_error *err) {
    TRY(buf_status(&w->cells, err));
    TRY(buf_status(&w->first_key, err));
    if (!w->cells.size) return PARKA_OK;
    w->last_data_offset = w->offset;
    TRY(send_block(w, HFILE_DATA_MAGIC, buf_span(&w->cells), &w->index, err));
    put_vint(&w->index, w->first_key.size + 2);
    put_row(&w->index, buf_span(&w->first_key));
    w->num_blocks++;
    w->data_bytes += w->cells.size;
    w->cells.size = w->first_key.size = 0;
    return buf_status(&w->index, err);
}

parka_status hfile_write_row(hfile_writer *writer, span key, span value, parka_error *err) {
    if (key.size > HFILE_MAX_KEY_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "a key of %zu bytes is too long for an HFile, which allows %d", key.size,
                       HFILE_MAX_KEY_BYTES);
    }
    if (writer->num_rows && span_compare(buf_span(&writer->last_key), key) >= 0) {
        return err_set(err, PARKA_BAD_INPUT, "the HFile key '%.*s' is out of order", (int)key.size, key.at);
    }
    buf *cells = &writer->cells;
    if (cells->size + key.size + value.size > writer->options.block_bytes) TRY(flush_rows(writer, err));
    if (!cells->size) buf_put_span(&writer->first_key, key);
    buf_put_be32(cells, (uint32_t)(2 + key.size + sizeof key_tail));
    buf_put_be32(cells, (uint32_t)value.size);
    put_row(cells, key);
    buf_put(cells, key_tail, sizeof key_tail);
    buf_put_span(cells, value);
    buf_put_byte(cells, 0);
    writer->last_key.size = 0;
    buf_put_span(&writer->last_key, key);
    writer->num_rows++;
    writer->key_bytes += key.size;
    writer->value_bytes += value.size;
    return cells->failed || writer->last_key.failed ? err_memory(err) : PARKA_OK;
}

parka_status hfile_write_info(hfile_writer *writer, const char *name, span value, parka_error *err) {
    size_t name_size = strlen(name);
    put_bytes_head(&writer->info, 1, 2 + varint_size(name_size) + name_size + varint_size(value.size) + value.size);
    put_bytes(&writer->info, 1, span_of_text(name));
    put_bytes(&writer->info, 2, value);
    return buf_status(&writer->info, err);
}

static parka_status info_number(hfile_writer *w, const char *name, uint64_t value, size_t size, parka_error *err) {
    uint64_t swapped = __builtin_bswap64(value);
    return hfile_write_info(w, name, (span){(const uint8_t *)&swapped + sizeof swapped - size, size}, err);
}

static parka_status send_info(hfile_writer *w, buf *scratch, parka_error *err) {
    uint64_t divisor = MAX(w->num_rows, 1);
    if (w->num_rows) put_row(scratch, buf_span(&w->last_key));
    TRY(hfile_write_info(w, "hfile.LASTKEY", buf_span(scratch), err));
    TRY(info_number(w, "KEY_VALUE_VERSION", 1, 4, err));
    TRY(info_number(w, "MAX_MEMSTORE_TS_KEY", 0, 8, err));
    TRY(info_number(w, "hfile.CREATE_TIME_TS", (uint64_t)w->options.created_ms, 8, err));
    TRY(info_number(w, "hfile.AVG_KEY_LEN", w->key_bytes / divisor, 4, err));
    TRY(info_number(w, "hfile.AVG_VALUE_LEN", w->value_bytes / divisor, 4, err));
    scratch->size = 0;
    buf_put_text(scratch, HFILE_PROTOBUF_MAGIC);
    buf_put_varint(scratch, w->info.size);
    buf_put_span(scratch, buf_span(&w->info));
    TRY(buf_status(scratch, err));
    return send_block(w, HFILE_INFO_MAGIC, buf_span(scratch), NULL, err);
}

static parka_status send_trailer(hfile_writer *w, uint64_t root_offset, uint64_t info_offset, buf *fields,
                                 parka_error *err) {
    fields->size = 0;
    put_number(fields, HFILE_INFO_OFFSET, info_offset);
    put_number(fields, HFILE_ROOT_OFFSET, root_offset);
    put_number(fields, HFILE_INDEX_BYTES, w->index.size);
    put_number(fields, HFILE_EXPANDED_BYTES, w->data_bytes);
    put_number(fields, HFILE_NUM_ROOT_ENTRIES, w->num_blocks);
    put_number(fields, HFILE_NUM_META_BLOCKS, 0);
    put_number(fields, HFILE_NUM_CELLS, w->num_rows);
    put_number(fields, HFILE_NUM_LEVELS, 1);
    put_number(fields, HFILE_FIRST_DATA_OFFSET, w->num_rows ? 0 : UINT64_MAX);
    put_number(fields, HFILE_LAST_DATA_OFFSET, w->last_data_offset);
    put_bytes(fields, HFILE_COMPARATOR, span_of_text(COMPARATOR));
    put_number(fields, HFILE_CODEC, w->deflater ? HFILE_GZIP : HFILE_UNCOMPRESSED);
    TRY(buf_status(fields, err));

    buf *out = &w->block;
    out->size = 0;
    buf_put_text(out, HFILE_TRAILER_MAGIC);
    buf_put_varint(out, fields->size);
    buf_put_span(out, buf_span(fields));
    buf_fill(out, 0, HFILE_TRAILER_BYTES - 4 - CHECKSUM_BYTES - out->size);
    checksum_put(out, 0);
    buf_put_be32(out, HFILE_VERSION);
    return send(w, out, err);
}

parka_status hfile_writer_finish(hfile_writer *writer, uint64_t *out_bytes, parka_error *err) {
    TRY(flush_rows(writer, err));
    uint64_t root_offset = writer->offset;
    TRY(send_block(writer, HFILE_ROOT_MAGIC, buf_span(&writer->index), NULL, err));
    TRY(send_block(writer, HFILE_ROOT_MAGIC, (span){0}, NULL, err)); /* The meta index. */
    uint64_t info_offset = writer->offset;
    TRY(send_info(writer, &writer->cells, err));
    TRY(send_trailer(writer, root_offset, info_offset, &writer->cells, err));
    if (out_bytes) *out_bytes = writer->offset;
    return PARKA_OK;
}
