#include "util/digest/checksum.h"

#include <libdeflate.h>

#define TAG_BYTES 4

void checksum_put(buf *out, size_t start) {
    buf_put_text(out, CHECKSUM_TAG);
    if (!out->failed) buf_put_le32(out, libdeflate_crc32(0, out->data + start, out->size - start));
}

bool checksum_is_there(span bytes) {
    return bytes.size >= CHECKSUM_BYTES && !memcmp(bytes.at + bytes.size - CHECKSUM_BYTES, CHECKSUM_TAG, TAG_BYTES);
}

bool checksum_fails(span bytes) {
    uint32_t stored;
    if (!checksum_is_there(bytes)) return false;
    memcpy(&stored, bytes.at + bytes.size - sizeof stored, sizeof stored);
    return stored != libdeflate_crc32(0, bytes.at, bytes.size - sizeof stored);
}

static void format_sum(uint32_t sum, uint8_t digits[CHECKSUM_DIGITS]) {
    for (size_t i = CHECKSUM_DIGITS; i-- > 0; sum >>= 4) digits[i] = (uint8_t)"0123456789abcdef"[sum & 15];
}

void checksum_format(span bytes, uint8_t digits[CHECKSUM_DIGITS]) {
    format_sum(libdeflate_crc32(0, bytes.at, bytes.size), digits);
}

static uint32_t sum_around(span text, size_t at) {
    size_t after = at + CHECKSUM_DIGITS;
    return libdeflate_crc32(libdeflate_crc32(0, text.at, at), text.at + after, text.size - after);
}

void checksum_fill(uint8_t *text, size_t size, size_t at) { format_sum(sum_around((span){text, size}, at), text + at); }

bool checksum_text_fails(span text, size_t at, const char *label) {
    size_t start = at + strlen(label);
    uint8_t digits[CHECKSUM_DIGITS];
    if (text.size < start || memcmp(text.at + at, label, start - at) != 0) return false;
    if (text.size < start + CHECKSUM_DIGITS) return true;
    format_sum(sum_around(text, start), digits);
    return memcmp(digits, text.at + start, CHECKSUM_DIGITS) != 0;
}
