#include "index/key_zones.h"

#include <assert.h>
#include <xxhash.h>

#define MAGIC "PRKZ"
#define VERSION 1
#define BLOCK_ROWS 1024
#define BLOCK_BUCKETS 256
#define TAG_BITS 6
#define TAG_MASK ((1U << TAG_BITS) - 1)
#define LEAST_BLOCK_BYTES (BLOCK_BUCKETS + sizeof(uint64_t))
#define MOST_BLOCK_BYTES (LEAST_BLOCK_BYTES + sizeof(uint16_t) * BLOCK_BUCKETS * UINT8_MAX)

typedef struct {
    char magic[4];
    uint32_t version;
    uint64_t identity;
} file_head;

static file_head head_for(uint64_t identity) {
    file_head head = {.version = VERSION, .identity = identity};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    return head;
}

static size_t count_blocks(size_t rows) { return rows / BLOCK_ROWS + 1; }
static size_t bucket_of(uint32_t hash, size_t num_blocks) { return (uint64_t)hash * num_blocks * BLOCK_BUCKETS >> 32; }

static uint64_t checksum_of(const uint8_t *block, size_t size, uint64_t identity, size_t number) {
    return XXH3_64bits_withSeed(block, size - sizeof(uint64_t), identity + number);
}

/* ---- Writing ---- */

/* Writes all but the entries and checksums. Turns each bucket's count into the place of its first entry. Returns false
 * if a count does not fit. */
static bool lay_out(uint32_t *buckets, size_t num_blocks, uint32_t *starts, uint8_t *file) {
    size_t at = sizeof(file_head) + (num_blocks + 1) * sizeof *starts;
    for (size_t block = 0; block < num_blocks; block++) {
        uint8_t *counts = file + at;
        starts[block] = (uint32_t)at;
        at += BLOCK_BUCKETS;
        for (size_t i = 0; i < BLOCK_BUCKETS; i++, buckets++) {
            if (*buckets > UINT8_MAX) return false;
            counts[i] = (uint8_t)*buckets;
            *buckets = (uint32_t)at;
            at += counts[i] * sizeof(uint16_t);
        }
        at += sizeof(uint64_t);
    }
    starts[num_blocks] = (uint32_t)at;
    return true;
}

static void put_entries(const uint32_t *hashes, size_t rows, uint32_t *places, uint8_t *file) {
    size_t num_blocks = count_blocks(rows), zone_rows = key_zone_rows(rows);
    for (size_t row = 0, zone = 0; row < rows; zone++) {
        for (size_t end = MIN(row + zone_rows, rows); row < end; row++) {
            uint16_t entry = (uint16_t)(zone << TAG_BITS | (hashes[row] & TAG_MASK));
            uint32_t *place = &places[bucket_of(hashes[row], num_blocks)];
            memcpy(file + *place, &entry, sizeof entry);
            *place += sizeof entry;
        }
    }
}

parka_status key_zones_format(uint64_t identity, const uint32_t *hashes, size_t rows, buf *out, parka_error *err) {
    assert(rows <= KEY_ZONES_MOST_ROWS && !out->size);
    size_t num_blocks = count_blocks(rows), index_bytes = (num_blocks + 1) * sizeof(uint32_t);
    file_head head = head_for(identity);
    uint8_t *file =
        buf_extend(out, sizeof head + index_bytes + num_blocks * LEAST_BLOCK_BYTES + rows * sizeof(uint16_t));
    uint32_t *buckets;
    if (!file) return err_memory(err);
    TRY(MEM_NEW(out->mem, buckets, num_blocks * BLOCK_BUCKETS + num_blocks + 1, err));

    uint32_t *starts = buckets + num_blocks * BLOCK_BUCKETS;
    for (size_t row = 0; row < rows; row++) buckets[bucket_of(hashes[row], num_blocks)]++;
    if (!lay_out(buckets, num_blocks, starts, file)) out->size = 0;
    if (out->size) put_entries(hashes, rows, buckets, file);

    memcpy(file, &head, sizeof head);
    memcpy(file + sizeof head, starts, index_bytes);
    for (size_t block = 0; out->size && block < num_blocks; block++) {
        uint64_t sum = checksum_of(file + starts[block], starts[block + 1] - starts[block], identity, block);
        memcpy(file + starts[block + 1] - sizeof sum, &sum, sizeof sum);
    }
    mem_free(buckets);
    return PARKA_OK;
}

/* ---- Searching ---- */

static parka_status refuse(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the cache of keys is damaged, or of another file");
}

static parka_status read_block(io_input *file, uint64_t identity, size_t number, buf *block, parka_error *err) {
    uint32_t ends[2];
    uint64_t sum;
    TRY(io_read(file, sizeof(file_head) + number * sizeof *ends, ends, sizeof ends, err));
    size_t size = (size_t)ends[1] - ends[0], entries = 0;
    if (size < LEAST_BLOCK_BYTES || size > MOST_BLOCK_BYTES) return refuse(err);

    block->size = 0;
    uint8_t *bytes = buf_extend(block, size);
    if (!bytes) return err_memory(err);
    TRY(io_read(file, ends[0], bytes, size, err));

    memcpy(&sum, bytes + size - sizeof sum, sizeof sum);
    for (size_t i = 0; i < BLOCK_BUCKETS; i++) entries += bytes[i];
    bool is_whole = size == LEAST_BLOCK_BYTES + entries * sizeof(uint16_t);
    return is_whole && sum == checksum_of(bytes, size, identity, number) ? PARKA_OK : refuse(err);
}

static void mark_zones(const uint8_t *block, size_t bucket, uint32_t hash, uint8_t *marks) {
    size_t first = 0;
    for (size_t i = 0; i < bucket; i++) first += block[i];
    for (size_t i = first; i < first + block[bucket]; i++) {
        uint16_t entry;
        memcpy(&entry, block + BLOCK_BUCKETS + i * sizeof entry, sizeof entry);
        if ((entry & TAG_MASK) == (hash & TAG_MASK)) marks[entry >> TAG_BITS] = 1;
    }
}

parka_status key_zones_search(mem_pool *mem, io_input *file, uint64_t identity, size_t rows, const uint32_t *hashes,
                              size_t count, uint8_t marks[KEY_ZONES], parka_error *err) {
    file_head head, expected = head_for(identity);
    TRY(io_read(file, 0, &head, sizeof head, err));
    if (memcmp(&head, &expected, sizeof head) != 0) return refuse(err);

    buf block = {.mem = mem};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < count; i++) {
        size_t bucket = bucket_of(hashes[i], count_blocks(rows));
        rc = read_block(file, identity, bucket / BLOCK_BUCKETS, &block, err);
        if (!rc) mark_zones(block.data, bucket % BLOCK_BUCKETS, hashes[i], marks);
    }
    buf_clear(&block);
    return rc;
}
