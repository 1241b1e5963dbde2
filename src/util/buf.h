/* A growing run of bytes. For an array of any other type use a VEC (vec.h). Start as {.mem = mem}. A failed allocation
 * sticks: later puts do nothing, and one buf_status at the end reports it. */
#pragma once

#include "util/cursor.h"
#include "util/mem.h"

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    mem_pool *mem;
    bool failed;
} buf;

bool buf_grow(buf *b, size_t extra);

/* Makes room for `extra` more bytes (and MEM_SLACK beyond). After success `data` is not NULL. */
static inline bool buf_reserve(buf *b, size_t extra) {
    return (b->data && extra <= b->capacity - b->size) || buf_grow(b, extra);
}

/* Adds `size` bytes for the caller to fill; NULL when out of memory. */
static inline void *buf_extend(buf *b, size_t size) {
    if (!buf_reserve(b, size)) return NULL;
    b->size += size;
    return b->data + b->size - size;
}

static inline void buf_put(buf *b, const void *bytes, size_t size) {
    void *into = buf_extend(b, size);
    if (into && size) memcpy(into, bytes, size);
}

static inline void buf_put_byte(buf *b, uint8_t byte) { buf_put(b, &byte, 1); }
static inline void buf_put_span(buf *b, span bytes) { buf_put(b, bytes.at, bytes.size); }
static inline void buf_put_text(buf *b, const char *text) { buf_put(b, text, strlen(text)); }
static inline void buf_put_le32(buf *b, uint32_t value) { buf_put(b, &value, sizeof value); }
static inline void buf_put_le64(buf *b, uint64_t value) { buf_put(b, &value, sizeof value); }
static inline void buf_put_be32(buf *b, uint32_t value) { buf_put_le32(b, __builtin_bswap32(value)); }
static inline void buf_put_be64(buf *b, uint64_t value) { buf_put_le64(b, __builtin_bswap64(value)); }

static inline void buf_put_varint(buf *b, uint64_t value) {
    if (!buf_reserve(b, 10)) return;
    for (; value >= 0x80; value >>= 7) b->data[b->size++] = (uint8_t)(value | 0x80);
    b->data[b->size++] = (uint8_t)value;
}

static inline void buf_put_zigzag(buf *b, int64_t value) {
    buf_put_varint(b, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

void buf_fill(buf *b, uint8_t byte, size_t count);
void buf_printf(buf *b, const char *format, ...) PRINTF_LIKE(2);
const char *buf_text(buf *b); /* The contents with a NUL after them, until the next change; "" after a failure. */
void buf_clear(buf *b);       /* Frees the bytes; the buffer can be used again. */

static inline span buf_span(const buf *b) { return (span){b->data, b->size}; }
static inline parka_status buf_status(const buf *b, parka_error *err) { return b->failed ? err_memory(err) : PARKA_OK; }
