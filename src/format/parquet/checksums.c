#include "format/parquet/checksums.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/digest/checksum.h"

#define BINARY_FIELD_15_ON 0xF8
#define STRUCT_END "\xF8\x0C" CHECKSUM_TAG
#define STRUCT_END_BYTES (sizeof STRUCT_END - 1 + CHECKSUM_DIGITS + 1)
#define BLOCK_BYTES ((uint64_t)4096)
#define FOOTER_END_BYTES 13 /* The size covered, the tag, and the end of the struct. */

void pq_end_checked_struct(buf *out, size_t start) {
    buf_put_text(out, STRUCT_END CHECKSUM_BLANK);
    buf_put_byte(out, 0);
    if (!out->failed) checksum_fill(out->data + start, out->size - start, out->size - start - 1 - CHECKSUM_DIGITS);
}

bool pq_struct_fails_check(span whole) {
    return whole.size >= STRUCT_END_BYTES && checksum_text_fails(whole, whole.size - STRUCT_END_BYTES, STRUCT_END);
}

static uint64_t count_blocks(uint64_t bytes) { return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES; }

void pq_end_checked_footer(buf *out, size_t start) {
    size_t end = out->size;
    buf_put_byte(out, BINARY_FIELD_15_ON);
    buf_put_varint(out, count_blocks(end - start) * CHECKSUM_DIGITS + FOOTER_END_BYTES - 1);
    for (size_t at = start; at < end; at += BLOCK_BYTES) {
        uint8_t *digits = buf_extend(out, CHECKSUM_DIGITS);
        if (digits) checksum_format((span){out->data + at, MIN(BLOCK_BYTES, end - at)}, digits);
    }
    buf_printf(out, "%08" PRIx32 CHECKSUM_TAG, (uint32_t)(end - start));
    buf_put_byte(out, 0);
}

/* `bytes` start at a block's start, `at` bytes into the footer, and end at a block's end or past the last. */
static parka_status check_blocks(const pq_footer_sums *sums, uint64_t at, span bytes, parka_error *err) {
    for (span block; at < sums->covered.size && cur_take(&bytes, MIN(BLOCK_BYTES, sums->covered.size - at), &block);
         at += BLOCK_BYTES) {
        uint8_t digits[CHECKSUM_DIGITS];
        checksum_format(block, digits);
        if (memcmp(digits, sums->sums.data + at / BLOCK_BYTES * CHECKSUM_DIGITS, CHECKSUM_DIGITS) != 0)
            return checksum_refuse(err, "the Parquet footer");
    }
    return PARKA_OK;
}

parka_status pq_footer_sums_load(mem_pool *mem, io_input *input, io_extent footer, span *tail, pq_footer_sums *out,
                                 parka_error *err) {
    char digits[CHECKSUM_DIGITS + 1] = "";
    *out = (pq_footer_sums){.sums.mem = mem};
    if (tail->size < FOOTER_END_BYTES) return PARKA_OK;
    span end = {tail->at + tail->size - FOOTER_END_BYTES, FOOTER_END_BYTES - 1}, unchecked;
    if (!cur_read(&end, digits, CHECKSUM_DIGITS) || !span_is(end, CHECKSUM_TAG)) return PARKA_OK;
    uint64_t covered = (uint32_t)strtoul(digits, NULL, 16);
    uint64_t size = count_blocks(covered) * CHECKSUM_DIGITS, from_end = size + FOOTER_END_BYTES;
    /* Between the two lie the field's head and its size, a varint. */
    if (covered + from_end > footer.size || footer.size - covered - from_end > 1 + 5)
        return checksum_refuse(err, "the Parquet footer");
    if (!buf_extend(&out->sums, size)) return err_memory(err);
    if (from_end <= tail->size) memcpy(out->sums.data, tail->at + tail->size - from_end, size);
    else TRY(io_read(input, footer.offset + footer.size - from_end, out->sums.data, size, err));
    out->covered = (io_extent){footer.offset, covered};
    uint64_t at = footer.size - tail->size, first = MAX(at, MIN(count_blocks(at) * BLOCK_BYTES, covered));
    cur_take(tail, first - at, &unchecked);
    return check_blocks(out, first, *tail, err);
}

parka_status pq_footer_sums_read(const pq_footer_sums *sums, io_input *input, uint64_t offset, void *into, size_t size,
                                 parka_error *err) {
    uint64_t at = offset - sums->covered.offset;
    if (!size || at >= sums->covered.size) return io_read(input, offset, into, size, err);
    uint64_t first = at / BLOCK_BYTES * BLOCK_BYTES;
    uint64_t end = MAX(at + size, MIN(count_blocks(at + size) * BLOCK_BYTES, sums->covered.size));
    buf blocks = {.mem = sums->sums.mem};
    parka_status rc = buf_extend(&blocks, end - first)
                          ? io_read(input, sums->covered.offset + first, blocks.data, blocks.size, err)
                          : err_memory(err);
    if (!rc) rc = check_blocks(sums, first, buf_span(&blocks), err);
    if (!rc) memcpy(into, blocks.data + (at - first), size);
    buf_clear(&blocks);
    return rc;
}
