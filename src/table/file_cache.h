/* What a handle keeps of its table's data files from one search for keys to the next: parsed footers, the keys of
 * base files and logs, the rows that deletes name, and the parsed schema. Safe to use from several threads.
 *
 * A committed file never changes, so an item is right for as long as its file is named. The cache never says which
 * files count: every operation reads the timeline for that. Dropping an item therefore changes no answer, and keeping
 * one too long only wastes memory.
 *
 * An item is found by its file's path, size and completion time, by its kind, and by a signature of whatever else it
 * depends on. It is immutable but for atomic members, and outlives its removal for as long as somebody holds it. */
#pragma once

#include "table/files/view.h"

typedef enum { CACHED_FOOTER, CACHED_BASE_KEYS, CACHED_LOG_KEYS, CACHED_SCHEMA, CACHED_DELETED_ROWS } cached_kind;

/* The first member of whatever is cached. */
typedef struct cached_item {
    atomic_size_t references;
    void (*free)(struct cached_item *self);
} cached_item;

typedef struct {
    const view_file *file; /* NULL for an item that is of no file. */
    cached_kind kind;
    uint64_t signature;
} cached_name;

typedef struct file_cache file_cache;

parka_status file_cache_new(mem_pool *mem, file_cache **out, parka_error *err);
void file_cache_free(file_cache *cache); /* Accepts NULL. */

/* The item, for the caller to release, or NULL. */
cached_item *file_cache_find(file_cache *cache, cached_name name);
/* Whether there is any item of the file. */
bool file_cache_knows(file_cache *cache, const view_file *file);
void cached_item_release(cached_item *item); /* Accepts NULL. */

/* Sets bytes of the budget aside for an item that is about to be made. To find them it drops items that have lain
 * unused, but none that recent operations used: those would only push each other out in turn. */
bool file_cache_reserve(file_cache *cache, uint64_t bytes);
void file_cache_unreserve(file_cache *cache, uint64_t bytes);
/* Keeps the item if there is room, and no other has its name. The caller's reference stays the caller's. */
void file_cache_add(file_cache *cache, cached_name name, cached_item *item, uint64_t bytes);

/* Called with each state that the handle reads, and the one before it, which may be NULL. Drops the items of files that
 * the commits in between have superseded. */
void file_cache_follow(file_cache *cache, const tl_timeline *before, const tl_timeline *now);
/* Counts those calls, and so tells one operation from the next. */
uint64_t file_cache_epoch(file_cache *cache);
void file_cache_drop_all(file_cache *cache);
uint64_t file_cache_bytes(file_cache *cache);
