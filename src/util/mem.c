#include "util/mem.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "os/os.h"
#include "util/budget.h"
#include "util/pages.h"

/* Sanitizers see only what malloc hands out. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT: GCC before 14 lacks it. */
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer)
#define LARGE_BLOCK SIZE_MAX
#else
#define LARGE_BLOCK PAGES_SMALLEST
#endif

#define MAX_BLOCK ((size_t)1 << 46)
#define MAX_KEPT ((uint64_t)256 << 20)

struct mem_pool {
    uint64_t limit_bytes;
    atomic_uint_fast64_t held; /* Live bytes, and one more while the owner has not released the pool. */
    atomic_uint_fast64_t peak_bytes;
    atomic_int_fast64_t fault_countdown; /* 0 when disarmed, and negative once fired. */
    page_heap pages;
};

typedef struct {
    mem_pool *mem;
    size_t total; /* With this header and the slack. */
} block_header;

mem_pool *mem_pool_new(uint64_t limit_bytes) {
    mem_pool *mem = calloc(1, sizeof *mem);
    if (!mem) return NULL;
    mem->limit_bytes = limit_bytes ? limit_bytes : budget_default_limit(os_usable_memory_bytes());
    atomic_init(&mem->held, 1);
    /* Spare pages count as resident until the kernel takes them, which a user who sets a limit would not expect. */
    pages_init(&mem->pages, MIN(budget_kept_pages(mem), MAX_KEPT), limit_bytes ? 0 : budget_spare_pages(mem));
    return mem;
}

static void let_go(mem_pool *mem, uint64_t amount) {
    if (atomic_fetch_sub(&mem->held, amount) != amount) return;
    pages_destroy(&mem->pages);
    free(mem);
}

void mem_pool_release(mem_pool *mem) {
    if (mem) let_go(mem, 1);
}

uint64_t mem_limit(const mem_pool *mem) { return mem->limit_bytes; }
uint64_t mem_live_bytes(const mem_pool *mem) { return atomic_load(&mem->held) - 1; }
uint64_t mem_peak_bytes(const mem_pool *mem) { return atomic_load(&mem->peak_bytes); }
void mem_fail_nth(mem_pool *mem, uint64_t nth) { atomic_store(&mem->fault_countdown, (int_fast64_t)nth); }
bool mem_fault_fired(const mem_pool *mem) { return atomic_load(&mem->fault_countdown) < 0; }

static bool fault_is_due(mem_pool *mem) {
    int_fast64_t left = atomic_load_explicit(&mem->fault_countdown, memory_order_relaxed);
    while (left > 0) {
        if (atomic_compare_exchange_weak(&mem->fault_countdown, &left, left == 1 ? -1 : left - 1)) return left == 1;
    }
    return false;
}

void *mem_alloc(mem_pool *mem, size_t size) {
    if (size > MAX_BLOCK || fault_is_due(mem)) return NULL;
    size_t total = sizeof(block_header) + size + MEM_SLACK;
    if (total >= LARGE_BLOCK) total = pages_round(total);
    block_header *header = total >= LARGE_BLOCK ? pages_take(&mem->pages, total) : malloc(total);
    if (!header) return NULL;
    *header = (block_header){mem, total};
    uint64_t live = atomic_fetch_add(&mem->held, total) + total - 1;
    if (live > atomic_load_explicit(&mem->peak_bytes, memory_order_relaxed)) {
        atomic_store_explicit(&mem->peak_bytes, live, memory_order_relaxed);
    }
    return header + 1;
}

void *mem_zalloc(mem_pool *mem, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) return NULL;
    void *block = mem_alloc(mem, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

size_t mem_usable(const void *block) {
    return ((const block_header *)block)[-1].total - sizeof(block_header) - MEM_SLACK;
}

char *mem_strdup(mem_pool *mem, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = mem_alloc(mem, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void mem_free(void *block) {
    if (!block) return;
    block_header *header = (block_header *)block - 1;
    block_header was = *header;
    if (was.total >= LARGE_BLOCK) pages_give(&was.mem->pages, header, was.total);
    else free(header);
    let_go(was.mem, was.total);
}
