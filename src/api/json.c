#include "api/json.h"

#include <inttypes.h>

#include "column/format.h"
#include "util/utf8.h"

/* Puts a comma unless this is the first item of its list or object. */
static void put_separator(buf *out) {
    if (out->size && !strchr("[{:", out->data[out->size - 1])) buf_put_byte(out, ',');
}

/* A file's name, or a message that was cut short, may not be UTF-8, and JSON must be. */
static void put_string(buf *out, span text) {
    size_t start = out->size;
    format_json_string(out, text);
    for (size_t at = start; at < out->size;) {
        at += utf8_valid_bytes((span){out->data + at, out->size - at});
        if (at < out->size) out->data[at] = '?';
    }
}

void put_text(buf *out, const char *text) {
    put_separator(out);
    if (text) put_string(out, span_of_text(text));
    else buf_put_text(out, "null");
}

void put_key(buf *out, const char *key) {
    put_text(out, key);
    buf_put_byte(out, ':');
}

void put_text_at(buf *out, const char *key, const char *text) {
    put_key(out, key);
    put_text(out, text);
}

void put_count_at(buf *out, const char *key, int64_t count) {
    put_key(out, key);
    if (count < 0) buf_put_text(out, "null");
    else buf_printf(out, "%" PRId64, count);
}

void put_flag_at(buf *out, const char *key, bool flag) {
    put_key(out, key);
    buf_put_text(out, flag ? "true" : "false");
}

void open_nested(buf *out, const char *key, char bracket) {
    if (key) put_key(out, key);
    put_separator(out);
    buf_put_byte(out, (uint8_t)bracket);
}

void put_list_at(buf *out, const char *key, text_list list) {
    open_nested(out, key, '[');
    for (size_t i = 0; i < list.count; i++) put_text(out, list.at[i]);
    buf_put_byte(out, ']');
}
