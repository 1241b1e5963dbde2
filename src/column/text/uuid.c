#include "column/text/uuid.h"

#include "column/text/parse.h"

static bool follows_dash(size_t byte) { return byte == 4 || byte == 6 || byte == 8 || byte == 10; }

bool uuid_parse(span text, uint8_t out[UUID_BYTES]) {
    bool in_braces = text.size > 2 && text.at[0] == '{' && text.at[text.size - 1] == '}';
    if (in_braces) text = (span){text.at + 1, text.size - 2};
    bool has_dashes = text.size == UUID_TEXT_BYTES;
    if (!has_dashes && text.size != (size_t)2 * UUID_BYTES) return false;

    const uint8_t *at = text.at;
    for (size_t i = 0; i < UUID_BYTES; i++, at += 2) {
        if (has_dashes && follows_dash(i) && *at++ != '-') return false;
        int high = parse_hex_digit(at[0]), low = parse_hex_digit(at[1]);
        if (high < 0 || low < 0) return false;
        out[i] = (uint8_t)(high * 16 + low);
    }
    return true;
}

void uuid_format(const uint8_t bytes[UUID_BYTES], uint8_t out[UUID_TEXT_BYTES]) {
    static const uint8_t digits[] = "0123456789abcdef";
    for (size_t i = 0; i < UUID_BYTES; i++) {
        if (follows_dash(i)) *out++ = '-';
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
}

parka_status uuid_append(col_array *array, const uint8_t bytes[UUID_BYTES], parka_error *err) {
    if (array->field->kind != COL_STRING) return col_append_value(array, (span){bytes, UUID_BYTES}, err);

    uint8_t text[UUID_TEXT_BYTES];
    uuid_format(bytes, text);
    return col_append_value(array, (span){text, sizeof text}, err);
}
