/* A span is a borrowed run of bytes. Parsers use one as a cursor: each cur_ function reads from its front and moves it
 * on, or returns false if too few bytes are left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "parka needs a little-endian machine");

typedef struct {
    const uint8_t *at;
    size_t size;
} span;

static inline span span_of_text(const char *text) { return (span){(const uint8_t *)text, strlen(text)}; }
static inline bool span_equal(span a, span b) { return a.size == b.size && (!a.size || !memcmp(a.at, b.at, a.size)); }
static inline bool span_is(span a, const char *text) { return span_equal(a, span_of_text(text)); }

static inline int span_compare(span a, span b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.at, b.at, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool cur_take(span *in, uint64_t size, span *part) {
    if (size > in->size) return false;
    *part = (span){in->at, (size_t)size};
    if (size) *in = (span){in->at + size, in->size - (size_t)size};
    return true;
}

/* Copies `size` bytes as they are, which reads a little-endian number. */
static inline bool cur_read(span *in, void *out, size_t size) {
    span part;
    if (!cur_take(in, size, &part)) return false;
    if (size) memcpy(out, part.at, size);
    return true;
}

static inline bool cur_be32(span *in, uint32_t *out) {
    if (!cur_read(in, out, sizeof *out)) return false;
    *out = __builtin_bswap32(*out);
    return true;
}

static inline bool cur_be64(span *in, uint64_t *out) {
    if (!cur_read(in, out, sizeof *out)) return false;
    *out = __builtin_bswap64(*out);
    return true;
}

static inline bool cur_varint(span *in, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < in->size && i < 10; i++) {
        value |= (uint64_t)(in->at[i] & 0x7F) << (7 * i);
        if (in->at[i] < 0x80) {
            *in = (span){in->at + i + 1, in->size - i - 1};
            *out = value;
            return true;
        }
    }
    return false;
}

static inline bool cur_zigzag(span *in, int64_t *out) {
    uint64_t raw;
    if (!cur_varint(in, &raw)) return false;
    *out = (int64_t)((raw >> 1) ^ (0 - (raw & 1)));
    return true;
}
