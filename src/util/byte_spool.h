/* A byte spool keeps bytes for a later step: in memory while the budget lasts, and then in a scratch file. It is
 * written as an io_output by one thread at a time, and read as an io_input by any number while nobody writes. */
#pragma once

#include <pthread.h>

#include "util/io.h"
#include "util/vec.h"

/* The memory budget and the scratch file that several spools share. */
typedef struct {
    mem_pool *mem;
    const char *folder;
    pthread_mutex_t lock; /* Guards the members below. */
    uint64_t spare_bytes, file_bytes;
    int fd; /* -1 until something is spilled. */
} byte_area;

/* `folder` may be NULL. */
void byte_area_init(byte_area *area, mem_pool *mem, const char *folder, uint64_t budget_bytes);
void byte_area_clear(byte_area *area); /* After its spools. Accepts a zeroed one. */

typedef struct {
    io_input input; /* Its size is that of all that was written. It needs no closing. */
    io_output output;
    byte_area *area;
    VEC(struct byte_chunk) chunks; /* Of one size. */
    buf tail;                      /* Less than a chunk, and outside the budget. */
} byte_spool;

byte_spool byte_spool_new(byte_area *area);
parka_status byte_spool_put(byte_spool *spool, span bytes, parka_error *err);
void byte_spool_clear(byte_spool *spool); /* It can be used again. Accepts a zeroed one. */
