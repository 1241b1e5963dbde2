/* Helpers for C strings and lists of them, and for sorting. */
#pragma once

#include <stdlib.h>

#include "util/arena.h"
#include "util/buf.h"

typedef struct {
    size_t count;
    const char **at;
} text_list;

static inline bool text_equal(const char *a, const char *b) { return a && b && !strcmp(a, b); }
static inline bool text_starts(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static inline bool text_ends(const char *text, const char *end) {
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && !strcmp(text + size - end_size, end);
}

static inline size_t text_digits(const char *text) { return strspn(text, "0123456789"); }
static inline const char *text_or(const char *text, const char *fallback) { return text ? text : fallback; }

/* Cuts at commas, trims spaces and drops empty parts. NULL gives an empty list. */
parka_status text_split(arena *a, const char *text, text_list *out, parka_error *err);
bool text_list_has(text_list list, const char *text);
/* Quotes `text` as one word of a shell command. NULL when out of memory, or if `text` is NULL. */
const char *text_shell_word(arena *a, const char *text);
/* For qsort and bsearch over pointers to strings, or structs that start with one. */
int text_order(const void *a, const void *b);

/* qsort, for an array that may be NULL when empty. */
static inline void sort_items(void *items, size_t count, size_t size, int (*order)(const void *, const void *)) {
    if (items && count > 1) qsort(items, count, size, order);
}

/* The same, and faster for items that begin with a long run that is in order. */
void sort_runs(void *items, size_t count, size_t size, int (*order)(const void *, const void *));

/* Copies a buffer's contents into `a` and clears it. Gives NULL if either ran out of memory. */
void *arena_adopt(arena *a, buf *items);
