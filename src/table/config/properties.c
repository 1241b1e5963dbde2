#include "table/config/properties.h"

#include <strings.h>

#include "column/text/parse.h"
#include "util/digest/checksum.h"

#define CHECKSUM_LABEL "#parka.crc32 "

static parka_option *find(const properties *props, const char *key) {
    for (size_t i = 0; i < props->count; i++) {
        if (!strcmp(props->at[i].key, key)) return &props->at[i];
    }
    return NULL;
}

const char *props_get(const properties *props, const char *key) {
    const parka_option *found = find(props, key);
    return found && *found->value ? found->value : NULL;
}

bool props_flag(const properties *props, const char *key, bool fallback) {
    const char *value = props_get(props, key);
    return value ? !strcasecmp(value, "true") : fallback;
}

static bool make_room(properties *props) {
    if (props->count < props->capacity) return true;
    parka_option *grown = arena_alloc(props->a, props->capacity * 2 + 32, sizeof *grown);
    if (!grown) return false;
    if (props->count) memcpy(grown, props->at, props->count * sizeof *grown);
    props->at = grown;
    props->capacity = props->capacity * 2 + 32;
    return true;
}

void props_set(properties *props, const char *key, const char *value) {
    parka_option entry = {key ? arena_strdup(props->a, key) : NULL, value ? arena_strdup(props->a, value) : NULL};
    if (!entry.key || !entry.value || !make_room(props)) {
        props->failed = true;
        return;
    }
    parka_option *found = find(props, key);
    *(found ? found : &props->at[props->count++]) = entry;
}

static void put_utf8(buf *out, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_put_byte(out, (uint8_t)(more ? (0xFF80U >> more) | code >> 6 * more : code));
    while (more--) buf_put_byte(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3F)));
}

static bool is_among(const span *in, const char *bytes) { return in->size && in->at[0] && strchr(bytes, in->at[0]); }

static void skip(span *in, const char *bytes) {
    while (is_among(in, bytes)) *in = (span){in->at + 1, in->size - 1};
}

/* Takes "uXXXX". */
static bool take_code_unit(span *in, uint32_t *out) {
    if (in->size < 5 || in->at[0] != 'u') return false;
    *out = 0;
    for (size_t i = 1; i < 5; i++) {
        int digit = parse_hex_digit(in->at[i]);
        if (digit < 0) return false;
        *out = *out << 4 | (uint32_t)digit;
    }
    *in = (span){in->at + 5, in->size - 5};
    return true;
}

static bool is_high_surrogate(uint32_t unit) { return unit >= 0xD800 && unit <= 0xDBFF; }
static bool is_low_surrogate(uint32_t unit) { return unit >= 0xDC00 && unit <= 0xDFFF; }

static void take_escape(span *in, buf *out) {
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    uint32_t code, low;
    uint8_t byte;

    if (take_code_unit(in, &code)) {
        span rest = *in;
        if (is_high_surrogate(code) && parse_take_byte(&rest, '\\') && take_code_unit(&rest, &low) &&
            is_low_surrogate(low)) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            *in = rest;
        }
        put_utf8(out, code);
    } else if (is_among(in, "\r\n")) { /* The line goes on. */
        parse_take_byte(in, '\r');
        parse_take_byte(in, '\n');
        skip(in, " \t\f");
    } else if (cur_read(in, &byte, 1)) {
        const char *letter = byte ? strchr(letters, byte) : NULL;
        put_utf8(out, letter ? (uint8_t)controls[letter - letters] : byte);
    }
}

/* Copies a run of characters that neither end a key or a value, nor need any decoding. Every operation reads the file.
 */
static void take_plain(span *in, buf *out) {
    span plain;
    size_t size = 0;
    for (; size < in->size; size++) {
        uint8_t byte = in->at[size];
        if (byte <= ' ' || byte > '~' || byte == '=' || byte == ':' || byte == '\\') break;
    }
    if (size && cur_take(in, size, &plain)) buf_put_span(out, plain);
}

static void take_until(span *in, const char *stops, buf *out) {
    uint8_t byte;
    out->size = 0;
    for (take_plain(in, out); !is_among(in, stops) && cur_read(in, &byte, 1); take_plain(in, out)) {
        if (byte == '\\') take_escape(in, out);
        else put_utf8(out, byte); /* The file is Latin-1. */
    }
}

/* Our checksum is left out, since it is printed anew. */
static void take_comment(span *in, buf *comments) {
    size_t start = comments->size;
    uint8_t byte;
    while (!is_among(in, "\r\n") && cur_read(in, &byte, 1)) {
        if (byte) buf_put_byte(comments, byte);
    }
    buf_put_byte(comments, '\n');

    size_t label_size = strlen(CHECKSUM_LABEL);
    if (comments->size - start > label_size && !memcmp(comments->data + start, CHECKSUM_LABEL, label_size))
        comments->size = start;
}

parka_status props_parse(properties *props, span text, parka_error *err) {
    buf key = {.mem = props->a->mem}, value = key, comments = key;
    size_t count = 0;
    for (skip(&text, " \t\f\r\n"); text.size; skip(&text, " \t\f\r\n")) {
        if (is_among(&text, "#!")) {
            take_comment(&text, &comments);
            continue;
        }
        take_until(&text, "=: \t\f\r\n", &key);
        skip(&text, " \t\f");
        if (parse_take_byte(&text, '=') || parse_take_byte(&text, ':')) skip(&text, " \t\f");
        take_until(&text, "\r\n", &value);
        props_set(props, buf_text(&key), buf_text(&value));
        if (++count > LIMIT_PROPERTIES) break;
    }

    if (comments.size && !(props->comments = arena_strdup(props->a, buf_text(&comments)))) props->failed = true;
    props->failed |= key.failed || value.failed || comments.failed;
    buf_clear(&comments);
    buf_clear(&key);
    buf_clear(&value);
    if (count > LIMIT_PROPERTIES) return limit_refuse(err, "the file", LIMIT_PROPERTIES, "properties");
    return props_status(props, err);
}

static uint32_t take_utf8(const uint8_t **at) {
    uint32_t code = *(*at)++;
    int more = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
    if (more) code &= 0x3FU >> more;
    for (; more && (**at & 0xC0) == 0x80; more--) code = code << 6 | (*(*at)++ & 0x3F);
    return code;
}

static void put_escaped(buf *out, const char *text, bool is_key) {
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        bool first = at == (const uint8_t *)text;
        uint32_t code = take_utf8(&at);
        if (code >= 0x10000) {
            buf_printf(out, "\\u%04X\\u%04X", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
        } else if (code < ' ' || code > '~') {
            buf_printf(out, "\\u%04X", code);
        } else {
            if (strchr("\\=:#!", (int)code) || (code == ' ' && (first || is_key))) buf_put_byte(out, '\\');
            buf_put_byte(out, (uint8_t)code);
        }
    }
}

bool props_fail_check(span text) { return checksum_text_fails(text, 0, CHECKSUM_LABEL); }

void props_print(const properties *props, buf *out) {
    size_t start = out->size;
    buf_put_text(out, CHECKSUM_LABEL CHECKSUM_BLANK " (delete this line if you edit the file)\n");
    buf_put_text(out, text_or(props->comments, ""));
    for (size_t i = 0; i < props->count; i++) {
        put_escaped(out, props->at[i].key, true);
        buf_put_byte(out, '=');
        put_escaped(out, props->at[i].value, false);
        buf_put_byte(out, '\n');
    }
    if (!out->failed) checksum_fill(out->data + start, out->size - start, strlen(CHECKSUM_LABEL));
}

void props_remove(properties *props, const char *key) {
    size_t kept = 0;
    for (size_t i = 0; i < props->count; i++) {
        if (strcmp(props->at[i].key, key) != 0) props->at[kept++] = props->at[i];
    }
    props->count = kept;
}
