#include "util/spare_pages.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "os/os.h"
#include "util/error.h"

#define MOST_RANGES 8192

static struct {
    pthread_mutex_t lock;
    size_t bytes, count;
    page_range ranges[MOST_RANGES]; /* By address. No two touch. */
} spare = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_now(void) { pthread_mutex_lock(&spare.lock); }
static void unlock(void) { pthread_mutex_unlock(&spare.lock); }
static void guard_forks(void) { pthread_atfork(lock_now, unlock, unlock); }

/* A child must not inherit the lock from a thread that it does not have. */
static void lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    lock_now();
}

static void unmap(page_range range) {
    /* Splitting a mapping fails at the kernel's limit on their number; the memory can still be returned. */
    if (range.size && munmap(range.at, range.size)) madvise(range.at, range.size, MADV_DONTNEED);
}

static uintptr_t start_of(page_range range) { return (uintptr_t)range.at; }
static uintptr_t end_of(page_range range) { return (uintptr_t)range.at + range.size; }
static uintptr_t round_down(uintptr_t address) { return address & ~(HUGE_PAGE_BYTES - 1); }
static uintptr_t round_up(uintptr_t address) { return round_down(address + HUGE_PAGE_BYTES - 1); }

static size_t count_before(page_range range) {
    size_t low = 0;
    for (size_t high = spare.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (start_of(spare.ranges[middle]) < start_of(range)) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Replaces the ranges from `first` up to `end` by one, or by none if that is empty. */
static void replace(size_t first, size_t end, page_range range) {
    size_t next = first + (range.size > 0);
    memmove(spare.ranges + next, spare.ranges + end, (spare.count - end) * sizeof *spare.ranges);
    spare.count = spare.count + next - end;
    if (range.size) spare.ranges[first] = range;
}

/* Lends the huge pages that `added` has made wholly spare. Lending a part of one would split it. */
static bool lend(page_range added, page_range joined) {
    uintptr_t start = MAX(round_down(start_of(added)), round_up(start_of(joined)));
    uintptr_t end = MIN(round_up(end_of(added)), round_down(end_of(joined)));
    return start >= end || os_lend_pages(joined.at + (start - start_of(joined)), end - start);
}

static bool keep(page_range range, size_t limit_bytes) {
    if (spare.bytes + range.size > limit_bytes || spare.count == MOST_RANGES) return false;
    size_t first = count_before(range), end = first;
    page_range joined = range;
    if (end < spare.count && start_of(spare.ranges[end]) == end_of(range)) joined.size += spare.ranges[end++].size;
    if (first && end_of(spare.ranges[first - 1]) == start_of(range)) {
        first--;
        joined = (page_range){spare.ranges[first].at, spare.ranges[first].size + joined.size};
    }
    if (!lend(range, joined)) return false;

    replace(first, end, joined);
    spare.bytes += range.size;
    return true;
}

void spare_pages_give(page_range range, size_t limit_bytes) {
    if (!range.size) return;
    lock();
    bool kept = keep(range, limit_bytes);
    unlock();
    if (!kept) unmap(range);
}

static page_range take_front(size_t index, size_t most) {
    page_range range = spare.ranges[index];
    size_t size = MIN(range.size, most);
    replace(index, index + 1, (page_range){range.at + size, range.size - size});
    spare.bytes -= size;
    return (page_range){range.at, size};
}

page_range spare_pages_take(size_t least, size_t most) {
    lock();
    size_t index = 0;
    while (index < spare.count && spare.ranges[index].size < least) index++;
    page_range taken = index < spare.count ? take_front(index, most) : (page_range){0};

    for (size_t left = taken.size ? 0 : most; left && spare.count;) {
        page_range unfit = take_front(spare.count - 1, left);
        unmap(unfit);
        left -= unfit.size;
    }
    unlock();
    return taken;
}

size_t spare_pages_bytes(void) {
    lock();
    size_t bytes = spare.bytes;
    unlock();
    return bytes;
}
