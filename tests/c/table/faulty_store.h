/* A store that passes calls on to another, counts them, and fails some. */
#pragma once

#include <stdatomic.h>

#include "store/store.h"

typedef struct faulty_store {
    store base;
    store *inner;
    atomic_ulong calls;
    unsigned long fail_at; /* Counting from 1; 0 for never. */
    bool keeps_failing;
    bool lands; /* A failed create has made its file all the same. */
    /* Called before each create, on the thread that makes it. May be NULL. */
    void (*before_create)(struct faulty_store *self, const char *key);
    void (*before_upload)(struct faulty_store *self); /* The same, before an upload begins. */
} faulty_store;

/* Takes over `inner`. */
void faulty_store_init(faulty_store *s, store *inner);
static inline bool faulty_store_fired(const faulty_store *s) { return s->fail_at && s->calls >= s->fail_at; }
