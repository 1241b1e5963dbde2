#include "reseal.h"

#include <libdeflate.h>

#include "format/hfile/spec.h"
#include "format/log/block.h"
#include "format/parquet/decode/page.h"
#include "util/digest/checksum.h"

#define MOST_PAGES 256
#define HFILE_CHECKSUM_TYPE_AT 24

/* Formats the sum in as many bytes as the old one has, which a varint allows if it is not longer. */
static void replace_sum(span header, uint32_t old, uint32_t sum) {
    buf formatted = {.mem = test_mem};
    buf_put_zigzag(&formatted, (int32_t)old);
    uint8_t *at = memmem(header.at, header.size, formatted.data, formatted.size);
    uint32_t zigzag = sum << 1 ^ (0 - (sum >> 31));
    for (size_t i = 0; at && i < formatted.size; i++, zigzag >>= 7)
        at[i] = (uint8_t)((zigzag & 0x7F) | (i + 1 < formatted.size ? 0x80 : 0));
    buf_clear(&formatted);
}

static void reseal_chunk(span file, io_extent pages, size_t *pages_left) {
    span rest = file, head, body;
    pq_page_header header;
    if (!cur_take(&rest, pages.offset, &head)) return;
    rest.size = MIN(rest.size, pages.size);
    while (*pages_left && pq_page_header_parse(rest, &header) && cur_take(&rest, header.header_bytes, &head) &&
           cur_take(&rest, header.stored_bytes, &body)) {
        uint32_t sum = libdeflate_crc32(0, body.at, body.size);
        if (header.has_crc && sum != header.crc) replace_sum(head, header.crc, sum);
        --*pages_left;
    }
}

void fuzz_reseal_parquet(span file) {
    io_input *in;
    pq_file *parquet;
    size_t pages_left = MOST_PAGES;
    CHECK_OK(io_open_span(test_mem, file, &in, &test_error));
    if (!pq_file_open(test_mem, in, &parquet, NULL)) {
        for (const pq_stored_row_group *group = parquet->groups; group < parquet->groups + parquet->num_groups; group++)
            for (size_t i = 0; i < group->num_chunks; i++) reseal_chunk(file, group->chunks[i].pages, &pages_left);
    }
    pq_file_free(parquet);
    io_close(in);
}

/* Sets the byte that is `offset` past each `label`. */
static void set_after(span file, const char *label, size_t offset, uint8_t byte) {
    const uint8_t *end = file.at + file.size;
    for (uint8_t *at = (uint8_t *)file.at; (at = memmem(at, (size_t)(end - at), label, strlen(label))); at++)
        if (offset < (size_t)(end - at)) at[offset] = byte;
}

void fuzz_drop_checksums(span file) {
    static const char *const labels[] = {CHECKSUM_TAG, "parka.v1", "parka:", "parka.crc32"};
    static const char *const blocks[] = {HFILE_DATA_MAGIC, HFILE_ROOT_MAGIC, HFILE_INFO_MAGIC};
    for (size_t i = 0; i < COUNT_OF(labels); i++) set_after(file, labels[i], 0, 'X');
    for (size_t i = 0; i < COUNT_OF(blocks); i++) set_after(file, blocks[i], HFILE_CHECKSUM_TYPE_AT, HFILE_NO_CHECKSUM);
}

void fuzz_reseal_log(span file) {
    log_block block;
    for (uint64_t offset = 0; offset < file.size && !log_block_next(file, &offset, &block, NULL);)
        if (block.type == LOG_PARQUET) fuzz_reseal_parquet(block.content);
}
