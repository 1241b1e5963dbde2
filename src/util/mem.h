/* The one allocator. It counts what is live, so that operations can stay inside a budget by spilling, and tests can
 * fail the nth allocation. Thread-safe. A block keeps its pool alive, so exported batches outlive their table. */
#pragma once

#include "util/error.h"

/* Every block may be read and written this far past its end, which lets kernels move whole vectors. */
#define MEM_SLACK 64

typedef struct mem_pool mem_pool;

mem_pool *mem_pool_new(uint64_t limit_bytes); /* 0 takes the machine's default. NULL if out of memory. */
void mem_pool_release(mem_pool *mem);
uint64_t mem_limit(const mem_pool *mem); /* A budget to plan by; allocations past it still succeed. */
uint64_t mem_live_bytes(const mem_pool *mem);
uint64_t mem_peak_bytes(const mem_pool *mem);

/* Makes the nth allocation from now fail, counting from 1; 0 disarms. */
void mem_fail_nth(mem_pool *mem, uint64_t nth);
bool mem_fault_fired(const mem_pool *mem);

/* All return NULL when out of memory. Blocks are aligned to 16 bytes. */
void *mem_alloc(mem_pool *mem, size_t size);
void *mem_zalloc(mem_pool *mem, size_t count, size_t size);
char *mem_strdup(mem_pool *mem, const char *text);
size_t mem_usable(const void *block); /* At least the size asked for. */
void mem_free(void *block);           /* Accepts NULL. */

/* Points `pointer` at `count` zeroed items, and yields a status for TRY. */
#define MEM_NEW(mem, pointer, count, err)                                                                              \
    (((pointer) = mem_zalloc((mem), (count), sizeof *(pointer))) != NULL ? PARKA_OK : err_memory(err))
