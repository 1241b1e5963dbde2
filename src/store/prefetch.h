/* A read-only store that wraps a remote one, so that code which reads one file at a time does not wait for each in
 * turn.
 *
 * The caller names the files and listings that the code will ask for, calls prefetch_fetch to get them in parallel, and
 * then passes `base` to the code in place of the real store. Each fetched answer is given once and then freed. A
 * request that was not prefetched goes to the real store.
 *
 * Only one thread may use it. `open` does not use up an answer, and the input that it gives must be closed before
 * prefetch_clear. */
#pragma once

#include "store/store.h"
#include "util/vec.h"

typedef struct {
    store base;
    store *inner;
    arena a;
    VEC(struct prefetch_answer) answers; /* In the order in which they were wanted. */
    size_t fetched;                      /* The answers from here on are only wanted so far. */
    size_t first_unused;                 /* The answers before this one are used up. */
    bool failed;                         /* For want of memory. */
} store_prefetch;

/* If `inner` is not remote, the result may only be cleared. */
store_prefetch prefetch_new(mem_pool *mem, store *inner);
void prefetch_clear(store_prefetch *prefetch);

/* A NULL key counts as a failed allocation. */
void prefetch_want_file(store_prefetch *prefetch, const char *key);
void prefetch_want_listing(store_prefetch *prefetch, const char *folder);
/* Fetches all that was wanted since the last call. A missing file is no failure: reading it later gives
 * PARKA_NOT_FOUND. */
parka_status prefetch_fetch(store_prefetch *prefetch, parka_error *err);

/* The fetched listing of the folder, without using it up; NULL if there is none. Borrowed until the next call. */
const store_listing *prefetch_peek(const store_prefetch *prefetch, const char *folder);
/* Lets the folder's listing be given once more before it is freed. */
void prefetch_repeat(store_prefetch *prefetch, const char *folder);
