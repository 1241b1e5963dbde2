/* The thread pool. A job is `count` independent calls of one function. Whoever waits for a job also works, so jobs
 * nest, and a NULL pool or one of a single thread runs everything in order on the caller. */
#pragma once

#include "util/mem.h"

typedef struct thread_pool thread_pool;
typedef parka_status pool_fn(void *context, size_t index, parka_error *err);

/* Private to the pool. It must not move between pool_start and pool_finish. A zeroed job counts as finished. */
typedef struct pool_job {
    pool_fn *fn;
    void *context;
    size_t count, next, running, failed_index;
    unsigned depth;
    struct pool_job *later;
    parka_error error;
} pool_job;

parka_status pool_new(mem_pool *mem, unsigned threads, thread_pool **out, parka_error *err); /* 0: every core. */
void pool_free(thread_pool *pool);
unsigned pool_threads(const thread_pool *pool);

void pool_start(thread_pool *pool, pool_job *job, size_t count, pool_fn *fn, void *context);
/* After a failure no further call begins, and the failure of the lowest index is the one reported. */
parka_status pool_finish(thread_pool *pool, pool_job *job, parka_error *err);
/* Drops the calls that have not begun, and waits for the rest. */
void pool_cancel(thread_pool *pool, pool_job *job);

parka_status pool_for(thread_pool *pool, size_t count, pool_fn *fn, void *context, parka_error *err);
