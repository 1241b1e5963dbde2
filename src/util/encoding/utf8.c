#include "util/encoding/utf8.h"

bool utf8_take(span *text, uint32_t *out) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!text->size) return false;
    uint32_t character = text->at[0];
    size_t size = 1;
    if (character >= 0x80) {
        size = 2U + (character >= 0xE0) + (character >= 0xF0);
        if (character < 0xC0 || character >= 0xF8 || size > text->size) return false;
        character &= 0x7FU >> size;
        for (size_t i = 1; i < size; i++) {
            if (!utf8_is_continuation(text->at[i])) return false;
            character = character << 6 | (text->at[i] & 0x3F);
        }
        if (character < least[size] || character > 0x10FFFF || (character & 0x1FF800) == 0xD800) return false;
    }
    *text = (span){text->at + size, text->size - size};
    *out = character;
    return true;
}

void utf8_put(buf *out, uint32_t character) {
    unsigned more = (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buf_put_byte(out, (uint8_t)(more ? 0xFF80U >> more | character >> (6 * more) : character));
    while (more--) buf_put_byte(out, (uint8_t)(0x80 | (character >> (6 * more) & 0x3F)));
}

size_t utf8_valid_bytes(span text) {
    span rest = text;
    uint64_t words[4];
    uint32_t character;
    while (rest.size) {
        size_t resume = 0;
        if (text.size >= sizeof words) {
            /* The last run overlaps the one before it. */
            resume = rest.size - MIN(rest.size, sizeof words);
            memcpy(words, text.at + text.size - resume - sizeof words, sizeof words);
            if (!((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U)) {
                rest = (span){text.at + text.size - resume, resume};
                continue;
            }
        }
        while (rest.size > resume)
            if (!utf8_take(&rest, &character)) return text.size - rest.size;
    }
    return text.size;
}
