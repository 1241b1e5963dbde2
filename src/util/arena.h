/* An arena allocates many small objects that are all freed together, such as those of a schema or a listing. It is not
 * thread-safe. Start as {.mem = mem}. */
#pragma once

#include "util/mem.h"

typedef struct {
    mem_pool *mem;
    struct arena_block *head;
} arena;

/* All return NULL when out of memory. Memory is zeroed and aligned to 16 bytes. */
void *arena_alloc(arena *a, size_t count, size_t size);
char *arena_strndup(arena *a, const void *text, size_t length);
char *arena_strdup(arena *a, const char *text);
char *arena_printf(arena *a, const char *format, ...) PRINTF_LIKE(2);
void arena_absorb(arena *a, arena *other); /* Takes over all that `other` holds, and leaves it empty. */
void arena_clear(arena *a);                /* Frees everything; the arena can be used again. */

#define ARENA_NEW(a, pointer, count, err)                                                                              \
    (((pointer) = arena_alloc((a), (count), sizeof *(pointer))) != NULL ? PARKA_OK : err_memory(err))
