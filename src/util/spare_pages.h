/* Memory that this process has touched and no longer uses, kept for its next operation on any table.
 *
 * The kernel must clear each fresh page, and under a hypervisor the host may first have to supply it. That can take
 * several times as long as the scan that fills the page. Spare pages are lent to the kernel, which takes them when it
 * is short of memory. Thread-safe. Addresses and sizes are multiples of the kernel's page. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

typedef struct {
    uint8_t *at;
    size_t size;
} page_range;

/* Keeps the range if no more than `limit_bytes` are then spare, and else unmaps it. */
void spare_pages_give(page_range range, size_t limit_bytes);
/* Gives from `least` to `most` bytes. If there is no such range it gives none, and unmaps `most` spare bytes, so that
 * the fresh pages which the caller then maps do not add to what the process holds. */
page_range spare_pages_take(size_t least, size_t most);
size_t spare_pages_bytes(void);
