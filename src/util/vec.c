#include "util/vec.h"

#include "util/cursor.h"

void *vec_grow(mem_pool *mem, void *at, size_t item_size, size_t count, size_t extra, size_t *capacity, bool *failed) {
    void *larger = NULL;
    bool can_be_sized = extra < SIZE_MAX / 4 / item_size;
    if (!*failed && can_be_sized) larger = mem_alloc(mem, MAX(MAX(count + extra, *capacity * 2) * item_size, 32));
    if (!larger) {
        *failed = true;
        *capacity = count; /* So that smaller pushes fail too. */
        return at;
    }

    if (at) memcpy(larger, at, count * item_size);
    mem_free(at);
    *capacity = mem_usable(larger) / item_size;
    return larger;
}

void *vec_copy_to_arena(arena *a, const void *at, size_t size_bytes, bool failed) {
    void *copy = failed ? NULL : arena_alloc(a, size_bytes + 1, 1);
    if (copy && size_bytes) memcpy(copy, at, size_bytes);
    return copy;
}
