#include "publish/delta/vector.h"

#include <assert.h>
#include <libdeflate.h>

#include "publish/formats.h"

enum {
    FILE_FORMAT_VERSION = 1,
    FULL_FILE_BYTES = 8 << 20, /* Bounds the memory, and what one live vector keeps from the cleaner. */
    BITMAP_MAGIC = 1681511377,
    ROARING_COOKIE = 12346, /* Says that there are no run containers. */
    /* A Roaring container holds the positions that share their high 16 bits: as an array if few, and else as bits. */
    CONTAINER_BITS = 16,
    MOST_IN_ARRAY = 4096,
    BITSET_BYTES = (1 << CONTAINER_BITS) / 8,
    HEADER_BYTES = 8, /* Of a Roaring bitmap, and as many again for each container. */
};

static void put_le16(buf *out, uint16_t value) { buf_put(out, &value, sizeof value); }

/* How many of the positions belong to the container of the first. */
static size_t container_size(const uint32_t *positions, size_t count) {
    size_t size = 1;
    while (size < count && positions[size] >> CONTAINER_BITS == positions[0] >> CONTAINER_BITS) size++;
    return size;
}

static void put_container(buf *out, const uint32_t *positions, size_t count) {
    if (count <= MOST_IN_ARRAY) {
        for (size_t i = 0; i < count; i++) put_le16(out, (uint16_t)positions[i]);
        return;
    }
    uint8_t *bits = buf_extend(out, BITSET_BYTES);
    if (!bits) return;
    memset(bits, 0, BITSET_BYTES);
    for (size_t i = 0; i < count; i++) bits[(uint16_t)positions[i] / 8] |= (uint8_t)(1U << positions[i] % 8);
}

static void put_roaring(buf *out, const uint32_t *positions, size_t count) {
    uint32_t num_containers = 0;
    for (size_t i = 0; i < count; i += container_size(positions + i, count - i)) num_containers++;
    buf_put_le32(out, ROARING_COOKIE);
    buf_put_le32(out, num_containers);

    for (size_t i = 0, size; i < count; i += size) {
        size = container_size(positions + i, count - i);
        put_le16(out, (uint16_t)(positions[i] >> CONTAINER_BITS));
        put_le16(out, (uint16_t)(size - 1));
    }

    size_t offset_bytes = HEADER_BYTES * ((size_t)num_containers + 1);
    for (size_t i = 0, size; i < count; i += size) {
        size = container_size(positions + i, count - i);
        buf_put_le32(out, (uint32_t)offset_bytes);
        offset_bytes += size <= MOST_IN_ARRAY ? size * sizeof(uint16_t) : BITSET_BYTES;
    }

    for (size_t i = 0, size; i < count; i += size) {
        size = container_size(positions + i, count - i);
        put_container(out, positions + i, size);
    }
}

static parka_status begin_file(delta_vector_writer *writer, parka_error *err) {
    char text[UUID_TEXT_BYTES + 1] = "";
    pub_draw_uuid(writer->env, writer->uuid);
    uuid_format(writer->uuid, (uint8_t *)text);
    writer->key = arena_printf(writer->a, DELTA_VECTOR_FOLDER "/deletion_vector_%s" DELTA_VECTOR_SUFFIX, text);
    if (!writer->key) return err_memory(err);
    buf_put_byte(&writer->bytes, FILE_FORMAT_VERSION);
    return PARKA_OK;
}

parka_status delta_vector_add(delta_vector_writer *writer, const uint32_t *positions, size_t count, delta_vector *out,
                              parka_error *err) {
    buf *bytes = &writer->bytes;
    assert(count > 0);
    if (bytes->size >= FULL_FILE_BYTES) TRY(delta_vector_flush(writer, err));
    if (!bytes->size) TRY(begin_file(writer, err));

    size_t offset_bytes = bytes->size;
    buf_put_be32(bytes, 0); /* The size, once it is known. */
    size_t bitmap_start = bytes->size;
    buf_put_le32(bytes, BITMAP_MAGIC);
    buf_put_le64(bytes, 1); /* Positions have 32 bits, so there is one bucket, whose high bits are zero. */
    buf_put_le32(bytes, 0);
    put_roaring(bytes, positions, count);
    TRY(buf_status(bytes, err));

    *out = (delta_vector){.offset_bytes = (uint32_t)offset_bytes, .size_bytes = (uint32_t)(bytes->size - bitmap_start)};
    memcpy(out->file_uuid, writer->uuid, UUID_BYTES);
    uint32_t big_endian_size = __builtin_bswap32(out->size_bytes);
    memcpy(bytes->data + offset_bytes, &big_endian_size, sizeof big_endian_size);
    buf_put_be32(bytes, libdeflate_crc32(0, bytes->data + bitmap_start, out->size_bytes));
    return buf_status(bytes, err);
}

parka_status delta_vector_flush(delta_vector_writer *writer, parka_error *err) {
    if (!writer->bytes.size) return PARKA_OK;
    store *files = writer->env->store;
    TRY(files->ops->create(files, writer->key, buf_span(&writer->bytes), err));
    writer->bytes.size = 0;
    return PARKA_OK;
}

void delta_vector_path(const delta_vector *vector, char out[DELTA_VECTOR_PATH_SIZE]) {
    static const char z85[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    memcpy(out, DELTA_VECTOR_FOLDER, sizeof DELTA_VECTOR_FOLDER);
    char *digits = out + strlen(DELTA_VECTOR_FOLDER);

    /* Each four bytes are a big-endian number of five digits. */
    span uuid = {vector->file_uuid, UUID_BYTES};
    for (uint32_t number; cur_be32(&uuid, &number); digits += 5) {
        for (size_t i = 5; i-- > 0; number /= 85) digits[i] = z85[number % 85];
    }
    *digits = '\0';
}
