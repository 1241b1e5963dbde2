/*   "Obj" 1 | metadata, a map of bytes | marker, 16 bytes | blocks of: record count, bytes, the marker again
 * The marker need only be unlike the data, so parka's is "parka.v1" and an XXH3 of the schema and the record. */
#include "format/avro/container.h"

#include <libdeflate.h>
#include <xxhash.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "format/avro/type.h"
#include "format/parquet/decode/snappy.h"
#include "util/digest/checksum.h"

#define MAGIC "Obj\1"
#define MAGIC_BYTES 4
#define MARKER_BYTES 16
#define OWN_MARKER "parka.v1"
#define SNAPPY_MAX_RATIO 32
#define MAX_RATIO 32768 /* Zstandard's, the greatest. A damaged frame may ask for more room however much it has. */

typedef struct {
    span schema, codec, marker;
} header;

typedef enum { EXPANDED, NEEDS_ROOM, DAMAGED, NO_MEMORY } outcome;

/* Fills the capacity of `out` at most, and sets its size. */
typedef outcome expand_fn(span in, buf *out);

static outcome expand_deflate(span in, buf *out) {
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state) return NO_MEMORY;
    enum libdeflate_result result =
        libdeflate_deflate_decompress(state, in.at, in.size, out->data, out->capacity, &out->size);
    libdeflate_free_decompressor(state);
    return result == LIBDEFLATE_SUCCESS ? EXPANDED : result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : DAMAGED;
}

static outcome expand_zstandard(span in, buf *out) {
    size_t size = ZSTD_decompress(out->data, out->capacity, in.at, in.size);
    if (ZSTD_isError(size)) return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
    out->size = size;
    return EXPANDED;
}

/* A CRC-32 of the plain bytes follows the compressed ones. */
static outcome expand_snappy(span in, buf *out) {
    span body;
    uint64_t size;
    uint32_t crc;
    if (!cur_take(&in, in.size - sizeof crc, &body) || !cur_be32(&in, &crc)) return DAMAGED;
    if (!cur_varint(&(span){body.at, body.size}, &size) || size / SNAPPY_MAX_RATIO > body.size) return DAMAGED;
    if (size > out->capacity) return NEEDS_ROOM;

    /* The decoder reads up to MEM_SLACK bytes past its input, which a buf allows and the caller's span may not. */
    buf padded = {.mem = out->mem};
    buf_put_span(&padded, body);
    if (padded.failed) return NO_MEMORY;
    bool is_sound = pq_snappy_expand(buf_span(&padded), out->data, size);
    buf_clear(&padded);
    if (!is_sound) return DAMAGED;

    out->size = size;
    return libdeflate_crc32(0, out->data, size) == crc ? EXPANDED : DAMAGED;
}

/* Leaves `block` pointing at the plain bytes. Two of the codecs do not say how many there will be. */
static parka_status decompress(span codec, span *block, buf *scratch, parka_error *err) {
    if (!codec.size || span_is(codec, "null")) return PARKA_OK;
    expand_fn *expand = NULL;
    if (span_is(codec, "deflate")) expand = expand_deflate;
    if (span_is(codec, "snappy")) expand = expand_snappy;
    if (span_is(codec, "zstandard")) expand = expand_zstandard;
    if (!expand)
        return err_set(err, PARKA_UNSUPPORTED, "the Avro codec '%.*s' is not supported", (int)MIN(codec.size, 40),
                       (const char *)codec.at);
    outcome result = NEEDS_ROOM;
    size_t possible = block->size * MAX_RATIO, allowed = MIN(limit_expanded_bytes(block->size), LIMIT_PAGE_BYTES);
    for (size_t room = block->size + 256; result == NEEDS_ROOM && room < MAX(possible, 1024);) {
        if (room >= allowed) return limit_check_page("an Avro block", block->size, room + 1, err);
        room = MIN(room * 4, allowed);
        buf_clear(scratch);
        result = buf_reserve(scratch, room) ? expand(*block, scratch) : NO_MEMORY;
    }
    if (result == NO_MEMORY) return err_memory(err);
    if (result != EXPANDED) return err_set(err, PARKA_CORRUPT, "a compressed Avro block is damaged");
    *block = buf_span(scratch);
    return PARKA_OK;
}

bool avro_is_container(span file) { return file.size >= MAGIC_BYTES && !memcmp(file.at, MAGIC, MAGIC_BYTES); }

static bool take_header(span *in, header *out) {
    span key, value;
    if (!cur_take(in, MAGIC_BYTES, &value)) return false;
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return cur_take(in, MARKER_BYTES, &out->marker);
        while (count--) {
            if (!avro_take_bytes(in, &key) || !avro_take_bytes(in, &value)) return false;
            if (span_is(key, "avro.schema")) out->schema = value;
            if (span_is(key, "avro.codec")) out->codec = value;
        }
    }
    return false;
}

typedef struct {
    char label[sizeof OWN_MARKER - 1];
    uint64_t hash;
} own_marker;

static own_marker marker_for(span schema, span record) {
    own_marker marker = {.hash = XXH3_64bits_withSeed(record.at, record.size, XXH3_64bits(schema.at, schema.size))};
    memcpy(marker.label, OWN_MARKER, sizeof marker.label);
    return marker;
}

static parka_status check_marker(const header *head, span record, parka_error *err) {
    if (memcmp(head->marker.at, OWN_MARKER, strlen(OWN_MARKER)) != 0) return PARKA_OK;
    own_marker expected = marker_for(head->schema, record);
    return memcmp(head->marker.at, &expected, MARKER_BYTES) ? checksum_refuse(err, "the Avro file") : PARKA_OK;
}

static parka_status take_first_block(span in, const header *head, span *out, parka_error *err) {
    for (int64_t count = 0; count <= 0;) {
        span marker;
        if (!in.size) return err_set(err, PARKA_CORRUPT, "the Avro file has no record");
        if (!avro_take_long(&in, &count) || count < 0 || !avro_take_bytes(&in, out) ||
            !cur_take(&in, MARKER_BYTES, &marker) || !span_equal(marker, head->marker))
            return err_set(err, PARKA_CORRUPT, "the Avro file's block is cut short or damaged");
    }
    return PARKA_OK;
}

parka_status avro_container_open(arena *a, span file, buf *scratch, const avro_schema **out_schema, span *out_record,
                                 parka_error *err) {
    header head = {0};
    if (!avro_is_container(file)) return err_set(err, PARKA_CORRUPT, "it is not an Avro file");
    if (!take_header(&file, &head))
        return err_set(err, PARKA_CORRUPT, "the Avro file's header is cut short or damaged");
    TRY(take_first_block(file, &head, out_record, err));
    TRY(check_marker(&head, *out_record, err));
    TRY(avro_schema_parse(a, head.schema, out_schema, err));
    return decompress(head.codec, out_record, scratch, err);
}

parka_status avro_container_read(mem_pool *mem, span file, json_t **out, parka_error *err) {
    arena a = {.mem = mem};
    buf scratch = {.mem = mem};
    const avro_schema *schema;
    span record;
    *out = NULL;
    parka_status rc = avro_container_open(&a, file, &scratch, &schema, &record, err);
    if (!rc) rc = avro_datum_read(schema, &record, out, err);
    buf_clear(&scratch);
    arena_clear(&a);
    return rc;
}

void avro_container_put(const char *schema_json, const parka_option *metadata, size_t num_metadata,
                        uint64_t num_records, span records, buf *out) {
    own_marker marker = marker_for(span_of_text(schema_json), records);
    buf_put_text(out, MAGIC);
    buf_put_zigzag(out, (int64_t)num_metadata + 1);
    avro_put_bytes(out, span_of_text("avro.schema"));
    avro_put_bytes(out, span_of_text(schema_json));
    for (size_t i = 0; i < num_metadata; i++) {
        avro_put_bytes(out, span_of_text(metadata[i].key));
        avro_put_bytes(out, span_of_text(metadata[i].value));
    }
    buf_put_zigzag(out, 0);
    buf_put(out, &marker, MARKER_BYTES);
    if (!num_records) return;

    buf_put_zigzag(out, (int64_t)num_records);
    avro_put_bytes(out, records);
    buf_put(out, &marker, MARKER_BYTES);
}

parka_status avro_container_write(mem_pool *mem, const char *schema_json, const json_t *record, buf *out,
                                  parka_error *err) {
    arena a = {.mem = mem};
    buf datum = {.mem = mem};
    const avro_schema *schema;
    parka_status rc;
    TRY_DONE(avro_schema_parse(&a, span_of_text(schema_json), &schema, err));
    TRY_DONE(avro_datum_write(schema, record, &datum, err));
    avro_container_put(schema_json, NULL, 0, 1, buf_span(&datum), out);
    rc = buf_status(out, err);
done:
    buf_clear(&datum);
    arena_clear(&a);
    return rc;
}
