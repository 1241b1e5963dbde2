/* Lets code that calls a store one step at a time have its answers fetched side by side. Say what it will ask, fetch,
 * and hand it `base` in place of the store. Each answer is given once, and any other call goes to the store.
 * It serves reading alone, on one thread. Opening uses up no answer, and the input must close before this is cleared.
 */
#pragma once

#include "store/store.h"

typedef struct {
    store base;
    store *inner;
    arena a;
    buf answers;
    size_t fetched, first_unused;
    bool failed; /* For want of memory. */
} store_prefetch;

/* Unless `inner` is remote, only prefetch_clear may follow. */
store_prefetch prefetch_new(mem_pool *mem, store *inner);
void prefetch_clear(store_prefetch *prefetch);

/* A NULL key counts as a failed allocation. */
void prefetch_want_file(store_prefetch *prefetch, const char *key);
void prefetch_want_listing(store_prefetch *prefetch, const char *folder);
/* A file that is not found is an answer, and no failure. */
parka_status prefetch_fetch(store_prefetch *prefetch, parka_error *err);

/* The next answer for the folder, which is not used up; NULL if there is none. Borrowed until the next call. */
const store_listing *prefetch_peek(const store_prefetch *prefetch, const char *folder);
/* Has that answer given once more. */
void prefetch_repeat(store_prefetch *prefetch, const char *folder);
