/* Parses the integers in a block of text, eight digits at a time and with no branch on their length. */
#pragma once

#include "util/cursor.h"

/* Few enough for a double to hold. */
enum { DIGITS_MOST = 15 };

/* From one to eight digits. */
static inline bool digits_word(const uint8_t *at, size_t count, uint64_t *out) {
    const uint64_t ones = 0x0101010101010101U;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = (word ^ ones * '0') << (64 - 8 * count);
    if ((word | (word + ones * 6)) & ones * 0xF0) return false;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
    *out = (uint32_t)(word * 10000 + (word >> 32));
    return true;
}

/* An optional minus and up to DIGITS_MOST digits, with no zero in front. Returns how many digits, or 0 for any other
 * text. Reads up to nine bytes past the end. */
static inline size_t digits_parse(span text, int64_t *out) {
    size_t sign = text.at[0] == '-', count = text.size - sign;
    const uint8_t *at = text.at + sign;
    uint64_t high = 0, low;
    if (count - 1 >= DIGITS_MOST || ((*at == '0') & (count > 1))) return 0;
    if (count <= 8 ? !digits_word(at, count, &low)
                   : !digits_word(at, count - 8, &high) || !digits_word(at + count - 8, 8, &low))
        return 0;
    *out = (int64_t)(((high * 100000000 + low) ^ (0 - sign)) + sign);
    return count;
}
