#include "util/message/escape.h"

#include <stdio.h>

#include "util/encoding/utf8.h"

static bool is_unsafe_beyond_c0(uint32_t c) {
    return (c >= 0x7F && c <= 0x9F) || c == 0x61C || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

escape escape_take(span *text, uint32_t *out_character) {
    escape out = {0};
    uint32_t c = text->at[0];
    bool valid = utf8_take(text, &c);
    if (!valid) *text = (span){text->at + 1, text->size - 1};
    if (c == '\n') out = (escape){"\\n"};
    else if (c == '\r') out = (escape){"\\r"};
    else if (c == '\t') out = (escape){"\\t"};
    else if (!valid || c < ' ') (void)snprintf(out.text, sizeof out.text, "\\x%02x", (uint8_t)c);
    else if (is_unsafe_beyond_c0(c)) (void)snprintf(out.text, sizeof out.text, "\\u%04x", (uint16_t)c);
    *out_character = c;
    return out;
}

void escape_put(buf *out, span text, bool keeps_layout) {
    while (text.size) {
        const uint8_t *start = text.at;
        uint32_t c;
        escape formatted = escape_take(&text, &c);
        if (*formatted.text && !(keeps_layout && (c == '\n' || c == '\t'))) buf_put_text(out, formatted.text);
        else buf_put(out, start, (size_t)(text.at - start));
    }
}
