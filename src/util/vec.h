/* A growing array whose type says what it holds:
 *
 *   VEC(merge_entry) entries = {.mem = mem};
 *   VEC_PUSH(&entries, entry);
 *   TRY(VEC_STATUS(&entries, err));
 *   for (size_t i = 0; i < entries.count; i++) use(&entries.at[i]);
 *   VEC_CLEAR(&entries);
 *
 * As with a buf, a failed allocation sticks: later pushes do nothing, and one VEC_STATUS at the end reports it. Growing
 * moves the items. Each VEC(type) is a type of its own, so give it a typedef to pass it between functions.
 *
 * The macros take a pointer to the array. They may evaluate any argument more than once or not at all, so no argument
 * may have a side effect. */
#pragma once

#include <string.h>

#include "util/arena.h"
#include "util/mem.h"

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        type *at;                                                                                                      \
        size_t count, capacity;                                                                                        \
        mem_pool *mem;                                                                                                 \
        bool failed;                                                                                                   \
    }

typedef VEC(uint32_t) vec_u32;

/* A function, since compilers warn of this comparison where `extra` is the constant 0. */
static inline bool vec_has_room(size_t count, size_t capacity, size_t extra) { return extra <= capacity - count; }

/* For VEC_RESERVE. Returns the items' new place, or else sets `*failed` and returns `at`. */
void *vec_grow(mem_pool *mem, void *at, size_t item_size, size_t count, size_t extra, size_t *capacity, bool *failed);

/* Makes room for `extra` more items (and MEM_SLACK bytes beyond), and yields whether it could. After success `at` is
 * not NULL. */
#define VEC_RESERVE(v, extra)                                                                                          \
    (((v)->at && vec_has_room((v)->count, (v)->capacity, (extra))) ||                                                  \
     ((v)->at = vec_grow((v)->mem, (v)->at, sizeof *(v)->at, (v)->count, (extra), &(v)->capacity, &(v)->failed),       \
      !(v)->failed))

/* Adds one item, which may be a compound literal. */
#define VEC_PUSH(v, ...)                                                                                               \
    do {                                                                                                               \
        if (VEC_RESERVE(v, 1)) {                                                                                       \
            (v)->at[(v)->count] = (__VA_ARGS__);                                                                       \
            (v)->count++;                                                                                              \
        }                                                                                                              \
    } while (0)

/* Adds `extra` items for the caller to fill, and yields the first; NULL when out of memory. `extra` must not depend on
 * the array's own count. */
#define VEC_EXTEND(v, extra) (VEC_RESERVE(v, extra) ? ((v)->count += (extra), (v)->at + (v)->count - (extra)) : NULL)

/* Adds copies of `extra` items, which must not lie in the array itself. */
#define VEC_APPEND(v, items, extra)                                                                                    \
    do {                                                                                                               \
        size_t vec_extra = (extra);                                                                                    \
        const __typeof__(*(v)->at) *vec_items = (items);                                                               \
        if (VEC_RESERVE(v, vec_extra) && vec_extra) {                                                                  \
            memcpy((v)->at + (v)->count, vec_items, vec_extra * sizeof *(v)->at);                                      \
            (v)->count += vec_extra;                                                                                   \
        }                                                                                                              \
    } while (0)

/* The last item, as an lvalue. The array must not be empty. */
#define VEC_LAST(v) ((v)->at[(v)->count - 1])

#define VEC_STATUS(v, err) ((v)->failed ? err_memory(err) : PARKA_OK)

/* Drops the items, and keeps their memory and any failure. */
#define VEC_RESET(v) ((void)((v)->count = 0))

/* Frees the items and forgets any failure, as buf_clear does. The array can be used again. */
#define VEC_CLEAR(v) ((void)(mem_free((v)->at), (v)->at = NULL, (v)->count = (v)->capacity = 0, (v)->failed = false))

/* For VEC_ADOPT. */
void *vec_copy_to_arena(arena *a, const void *at, size_t size_bytes, bool failed);

/* Moves the items into the arena `a`, stores their new place in `*out_at` and their number in `*out_count`, and clears
 * the array. Yields PARKA_NO_MEMORY, with a count of 0, if the array or the arena ran out of memory. */
#define VEC_ADOPT(v, a, out_at, out_count, err)                                                                        \
    (*(out_at) = (__typeof__((v)->at))vec_copy_to_arena((a), (v)->at, (v)->count * sizeof *(v)->at, (v)->failed),      \
     *(out_count) = *(out_at) ? (v)->count : 0, VEC_CLEAR(v), *(out_at) ? PARKA_OK : err_memory(err))
