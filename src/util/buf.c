#include "util/buf.h"

#include <stdarg.h>
#include <stdio.h>

bool buf_grow(buf *b, size_t extra) {
    uint8_t *larger = NULL;
    if (!b->failed && extra < SIZE_MAX / 4) larger = mem_alloc(b->mem, MAX(MAX(b->size + extra, b->capacity * 2), 32));
    if (!larger) {
        b->failed = true;
        b->capacity = b->size; /* So that smaller puts fail too. */
        return false;
    }
    if (b->data) memcpy(larger, b->data, b->size);
    mem_free(b->data);
    b->data = larger;
    b->capacity = mem_usable(larger);
    return true;
}

void buf_fill(buf *b, uint8_t byte, size_t count) {
    void *into = buf_extend(b, count);
    if (into) memset(into, byte, count);
}

void buf_printf(buf *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *into = length < 0 ? NULL : buf_extend(b, (size_t)length);
    if (!into) return;
    va_start(args, format);
    (void)vsnprintf(into, (size_t)length + 1, format, args); /* The NUL lands in the slack. */
    va_end(args);
}

const char *buf_text(buf *b) {
    if (b->failed || !buf_reserve(b, 0)) return "";
    b->data[b->size] = 0;
    return (const char *)b->data;
}

void buf_clear(buf *b) {
    mem_free(b->data);
    *b = (buf){.mem = b->mem};
}
