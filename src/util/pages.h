/* The allocator's source of large blocks, which it takes straight from the kernel. Touching fresh 4 KB pages would cost
 * a scan more than decoding does. So blocks are carved from huge pages, and freed blocks are kept for reuse, up to a
 * limit. What the heap does not keep may become the process's spare pages (spare_pages.h). Thread-safe. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define PAGES_SMALLEST ((size_t)64 << 10)
#define PAGES_CLASSES 192

typedef struct {
    pthread_mutex_t lock;
    uint8_t *region; /* The unused rest of the newest mapping. */
    size_t region_left;
    size_t kept_bytes, keep_limit;
    size_t spare_limit;        /* The heap adds to the spare pages only while they are fewer bytes than this. */
    void *kept[PAGES_CLASSES]; /* Lists, linked through each block's first word. */
} page_heap;

void pages_init(page_heap *heap, size_t keep_limit, size_t spare_limit);
void pages_destroy(page_heap *heap);

/* The size that a request of at least PAGES_SMALLEST bytes is served with. The other calls take only such sizes. */
size_t pages_round(size_t size);
void *pages_take(page_heap *heap, size_t size);
void pages_give(page_heap *heap, void *block, size_t size);
