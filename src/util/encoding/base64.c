#include "util/encoding/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static inline void encode_three(const uint8_t *three, uint8_t *into) {
    uint32_t word = (uint32_t)three[0] << 16 | (uint32_t)three[1] << 8 | three[2];
    for (int i = 0; i < 4; i++) into[i] = (uint8_t)alphabet[word >> (18 - 6 * i) & 63];
}

void base64_encode(buf *out, span bytes) {
    size_t whole = bytes.size / 3, left = bytes.size % 3;
    uint8_t *into = buf_extend(out, (whole + (left > 0)) * 4), last[3] = {0};
    if (!into) return;
    for (size_t i = 0; i < whole; i++) encode_three(bytes.at + 3 * i, into + 4 * i);
    if (!left) return;
    memcpy(last, bytes.at + 3 * whole, left);
    encode_three(last, into + 4 * whole);
    memset(into + 4 * whole + left + 1, '=', 3 - left);
}

bool base64_decode(buf *out, span text) {
    uint8_t value[256], seen = 0;
    size_t padding = 0;
    if (text.size % 4) return false;
    while (padding < 2 && padding < text.size && text.at[text.size - 1 - padding] == '=') padding++;
    memset(value, 0x80, sizeof value);
    for (uint8_t i = 0; i < 64; i++) value[(uint8_t)alphabet[i]] = i;
    value['='] = 0;
    uint8_t *into = buf_extend(out, text.size / 4 * 3);
    if (!into) return false;
    for (size_t at = 0; at < text.size; at += 4, into += 3) {
        uint32_t word = 0;
        for (size_t i = 0; i < 4; i++) {
            seen |= value[text.at[at + i]];
            word = word << 6 | value[text.at[at + i]];
        }
        for (size_t i = 0; i < 3; i++) into[i] = (uint8_t)(word >> (16 - 8 * i));
    }
    out->size -= padding;
    return !(seen & 0x80) && (!text.size || !memchr(text.at, '=', text.size - padding));
}
