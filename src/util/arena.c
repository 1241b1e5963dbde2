#include "util/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FIRST_BLOCK_BYTES ((size_t)2 << 10)
#define LAST_BLOCK_BYTES ((size_t)32 << 10)

typedef struct arena_block {
    struct arena_block *older;
    size_t used, size;
    _Alignas(16) uint8_t bytes[];
} arena_block;

void *arena_alloc(arena *a, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
    bytes = (bytes + 15) & ~(size_t)15;
    arena_block *block = a->head;
    if (!block || bytes > block->size - block->used) {
        size_t usual = block ? MIN(block->size * 2, LAST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        block = mem_alloc(a->mem, sizeof *block + MAX(bytes, usual));
        if (!block) return NULL;
        *block = (arena_block){.older = a->head, .size = MAX(bytes, usual)};
        a->head = block;
    }
    block->used += bytes;
    return memset(block->bytes + block->used - bytes, 0, bytes);
}

char *arena_strndup(arena *a, const void *text, size_t length) {
    char *copy = arena_alloc(a, length + 1, 1);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

char *arena_strdup(arena *a, const char *text) { return arena_strndup(a, text, strlen(text)); }

char *arena_printf(arena *a, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : arena_alloc(a, (size_t)length + 1, 1);
    if (!text) return NULL;
    va_start(args, format);
    (void)vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

void arena_absorb(arena *a, arena *other) {
    arena_block **end = &other->head;
    while (*end) end = &(*end)->older;
    *end = a->head;
    a->head = other->head;
    other->head = NULL;
}

void arena_clear(arena *a) {
    while (a->head) {
        arena_block *older = a->head->older;
        mem_free(a->head);
        a->head = older;
    }
}
