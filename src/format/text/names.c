#include "format/text/names.h"

#include "util/utf8.h"

static bool is_name_character(uint32_t c) {
    return c == '_' || (c >= '0' && c <= '9') || (c < 0x80 && (c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool is_symbol(uint32_t c) {
    return c < 0xC0 || c == 0xD7 || c == 0xF7 || (c >= 0x2000 && c < 0x3040) || (c >= 0xFE00 && c < 0xFF10) ||
           (c >= 0x1F000 && c < 0x20000);
}

static void put_letter(buf *out, uint32_t c) {
    static const char from_c0[] = "AAAAAAACEEEEIIIIDNOOOOO_OUUUUYTsaaaaaaaceeeeiiiidnooooo_ouuuuyty";
    if (c < 0x80) buf_put_byte(out, (uint8_t)c);
    else if (c == 0xDF) buf_put_text(out, "ss");
    else if (c <= 0xFF) buf_put_byte(out, (uint8_t)from_c0[c - 0xC0]);
    else buf_printf(out, "u%04x", c);
}

void text_column_name(buf *out, span spelled) {
    size_t start = out->size;
    bool gap = false;
    for (uint32_t c; utf8_take(&spelled, &c);) {
        if (c >= 0x300 && c < 0x370) continue; /* An accent, as macOS stores them. */
        if (!is_name_character(c) && is_symbol(c)) {
            gap = true;
            continue;
        }
        if (out->size == start ? c >= '0' && c <= '9' : gap) buf_put_byte(out, '_');
        put_letter(out, c);
        gap = false;
    }
    if (out->size == start) buf_put_byte(out, '_');
}
