#include "util/pages.h"

#include <sys/mman.h>

#include "os/os.h"
#include "util/spare_pages.h"

#define REGION_BYTES ((size_t)32 << 20)

static unsigned top_bit(size_t size) { return 63U - (unsigned)__builtin_clzll(size); }

/* Four classes to each doubling. */
static size_t class_of(size_t size) {
    unsigned top = top_bit(size);
    return (size_t)(top - 16) * 4 + ((size >> (top - 2)) & 3);
}

size_t pages_round(size_t size) {
    size_t step = (size_t)1 << (top_bit(size) - 2);
    return (size + step - 1) & ~(step - 1);
}

static uint8_t *map_aligned(size_t size) {
    uint8_t *raw = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) return NULL;
    size_t lead = (HUGE_PAGE_BYTES - (uintptr_t)raw % HUGE_PAGE_BYTES) % HUGE_PAGE_BYTES;
    if (lead) munmap(raw, lead);
    munmap(raw + lead + size, HUGE_PAGE_BYTES - lead);
    os_prefer_huge_pages(raw + lead, size);
    return raw + lead;
}

/* Its address is NULL when out of memory. */
static page_range obtain(size_t least, size_t most) {
    page_range range = spare_pages_take(least, most);
    return range.at ? range : (page_range){map_aligned(most), most};
}

static void let_go(const page_heap *heap, void *block, size_t size) {
    spare_pages_give((page_range){block, size}, heap->spare_limit);
}

void pages_init(page_heap *heap, size_t keep_limit, size_t spare_limit) {
    *heap = (page_heap){.keep_limit = keep_limit, .spare_limit = spare_limit};
    pthread_mutex_init(&heap->lock, NULL);
}

static size_t class_size(size_t size_class) { return (4 + size_class % 4) << (size_class / 4 + 14); }

static void *pop_kept(page_heap *heap, size_t size_class) {
    void *block = heap->kept[size_class];
    if (!block) return NULL;
    heap->kept[size_class] = *(void **)block;
    heap->kept_bytes -= class_size(size_class);
    return block;
}

void pages_destroy(page_heap *heap) {
    for (size_t size_class = 0; size_class < PAGES_CLASSES; size_class++) {
        while (heap->kept[size_class]) let_go(heap, pop_kept(heap, size_class), class_size(size_class));
    }
    let_go(heap, heap->region, heap->region_left);
    pthread_mutex_destroy(&heap->lock);
}

static void *carve(page_heap *heap, size_t size) {
    if (size > REGION_BYTES / 2) return obtain(size, size).at;
    if (size > heap->region_left) {
        page_range region = obtain(size, REGION_BYTES);
        if (!region.at) return NULL;
        let_go(heap, heap->region, heap->region_left);
        heap->region = region.at;
        heap->region_left = region.size;
    }
    heap->region += size;
    heap->region_left -= size;
    return heap->region - size;
}

void *pages_take(page_heap *heap, size_t size) {
    pthread_mutex_lock(&heap->lock);
    void *block = pop_kept(heap, class_of(size));
    if (!block) block = carve(heap, size);
    pthread_mutex_unlock(&heap->lock);
    return block;
}

void pages_give(page_heap *heap, void *block, size_t size) {
    pthread_mutex_lock(&heap->lock);
    _Bool keep = heap->kept_bytes + size <= heap->keep_limit;
    if (keep) {
        *(void **)block = heap->kept[class_of(size)];
        heap->kept[class_of(size)] = block;
        heap->kept_bytes += size;
    }
    pthread_mutex_unlock(&heap->lock);
    if (!keep) let_go(heap, block, size);
}
