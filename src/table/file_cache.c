#include "table/file_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "util/budget.h"

#define FIRST_BUCKETS 64
#define IDLE_EPOCHS 64 /* A write reads a handful of states, and a lookup one. */

typedef struct entry {
    tl_file_group_id file_group;
    const char *name, *completed;
    uint64_t hash, size, signature;
    cached_kind kind;
    bool is_log;
    cached_item *item;
    uint64_t bytes, used_epoch;
    struct entry *next;
    char texts[];
} entry;

struct file_cache {
    mem_pool *mem;
    pthread_mutex_t lock; /* Guards all that follows. */
    entry **buckets;      /* By the hash of the file's name, so that a file's items share one. */
    size_t num_buckets, count;
    uint64_t bytes; /* Of the items, and what is reserved. */
    uint64_t epoch, swept_epoch;
};

static const view_file no_file = {.partition = "", .name = ""};

typedef bool entry_test(const entry *candidate, const void *context);

parka_status file_cache_new(mem_pool *mem, file_cache **out, parka_error *err) {
    TRY(MEM_NEW(mem, *out, 1, err));
    (*out)->mem = mem;
    pthread_mutex_init(&(*out)->lock, NULL);
    return PARKA_OK;
}

void cached_item_release(cached_item *item) {
    if (item && !--item->references) item->free(item);
}

static void drop_where(file_cache *cache, entry_test *goes, const void *context) {
    for (size_t i = 0; cache->count && i < cache->num_buckets; i++) {
        for (entry **link = &cache->buckets[i]; *link;) {
            entry *found = *link;
            if (goes && !goes(found, context)) {
                link = &found->next;
                continue;
            }
            *link = found->next;
            cache->count--;
            cache->bytes -= found->bytes;
            cached_item_release(found->item);
            mem_free(found);
        }
    }
}

void file_cache_drop_all(file_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    drop_where(cache, NULL, NULL);
    pthread_mutex_unlock(&cache->lock);
}

void file_cache_free(file_cache *cache) {
    if (!cache) return;
    drop_where(cache, NULL, NULL);
    pthread_mutex_destroy(&cache->lock);
    mem_free(cache->buckets);
    mem_free(cache);
}

/* ---- Finding ---- */

static uint64_t hash_of(const view_file *file) { return XXH3_64bits(file->name, strlen(file->name)); }

static bool is_of_file(const entry *candidate, const view_file *file, uint64_t hash) {
    return candidate->hash == hash && candidate->size == file->size && !strcmp(candidate->name, file->name) &&
           !strcmp(candidate->file_group.partition, file->partition) &&
           !strcmp(candidate->completed, text_or(file->completed, ""));
}

static entry *first_in_bucket(const file_cache *cache, uint64_t hash) {
    return cache->count ? cache->buckets[hash & (cache->num_buckets - 1)] : NULL;
}

static entry *find_entry(const file_cache *cache, cached_name name, uint64_t hash) {
    entry *found = first_in_bucket(cache, hash);
    while (found &&
           !(found->kind == name.kind && found->signature == name.signature && is_of_file(found, name.file, hash)))
        found = found->next;
    return found;
}

cached_item *file_cache_find(file_cache *cache, cached_name name) {
    if (!name.file) name.file = &no_file;
    uint64_t hash = hash_of(name.file);
    pthread_mutex_lock(&cache->lock);
    entry *found = find_entry(cache, name, hash);
    cached_item *item = found ? found->item : NULL;
    if (found) {
        found->used_epoch = cache->epoch;
        item->references++;
    }
    pthread_mutex_unlock(&cache->lock);
    return item;
}

bool file_cache_knows(file_cache *cache, const view_file *file) {
    uint64_t hash = hash_of(file);
    pthread_mutex_lock(&cache->lock);
    const entry *found = first_in_bucket(cache, hash);
    while (found && !is_of_file(found, file, hash)) found = found->next;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

/* ---- Adding ---- */

static bool is_idle(const entry *candidate, const void *cache) {
    return ((const file_cache *)cache)->epoch - candidate->used_epoch >= IDLE_EPOCHS;
}

static bool take_room(file_cache *cache, uint64_t bytes) {
    uint64_t budget = budget_file_cache(cache->mem);
    if (bytes > budget) return false;

    /* Within an epoch nothing becomes idle, so one sweep is enough. */
    if (cache->bytes + bytes > budget && cache->swept_epoch != cache->epoch) {
        cache->swept_epoch = cache->epoch;
        drop_where(cache, is_idle, cache);
    }
    if (cache->bytes + bytes > budget) return false;
    cache->bytes += bytes;
    return true;
}

bool file_cache_reserve(file_cache *cache, uint64_t bytes) {
    pthread_mutex_lock(&cache->lock);
    bool fits = take_room(cache, bytes);
    pthread_mutex_unlock(&cache->lock);
    return fits;
}

void file_cache_unreserve(file_cache *cache, uint64_t bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->bytes -= bytes;
    pthread_mutex_unlock(&cache->lock);
}

static void link_entry(entry **buckets, size_t num_buckets, entry *added) {
    entry **bucket = &buckets[added->hash & (num_buckets - 1)];
    added->next = *bucket;
    *bucket = added;
}

static bool grow_buckets(file_cache *cache) {
    if (cache->count < cache->num_buckets) return true;
    size_t num_buckets = MAX(2 * cache->num_buckets, FIRST_BUCKETS);
    entry **buckets = mem_zalloc(cache->mem, num_buckets, sizeof(entry *));
    if (!buckets) return false;

    for (size_t i = 0; i < cache->num_buckets; i++) {
        for (entry *moved = cache->buckets[i], *next; moved; moved = next) {
            next = moved->next;
            link_entry(buckets, num_buckets, moved);
        }
    }
    mem_free(cache->buckets);
    cache->buckets = buckets;
    cache->num_buckets = num_buckets;
    return true;
}

static entry *new_entry(mem_pool *mem, cached_name name, cached_item *item, uint64_t bytes) {
    const view_file *file = name.file;
    const char *texts[] = {file->partition, text_or(file->file_id, ""), file->name, text_or(file->completed, "")};
    size_t size = sizeof(entry);
    for (size_t i = 0; i < COUNT_OF(texts); i++) size += strlen(texts[i]) + 1;
    entry *made = mem_alloc(mem, size);
    if (!made) return NULL;

    *made = (entry){.hash = hash_of(file),
                    .size = file->size,
                    .signature = name.signature,
                    .kind = name.kind,
                    .is_log = file->kind == FILE_LOG,
                    .item = item,
                    .bytes = bytes + size};
    const char **copies[] = {&made->file_group.partition, &made->file_group.file_id, &made->name, &made->completed};
    char *next = made->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *copies[i] = next;
        next = stpcpy(next, texts[i]) + 1;
    }
    return made;
}

void file_cache_add(file_cache *cache, cached_name name, cached_item *item, uint64_t bytes) {
    if (!name.file) name.file = &no_file;
    entry *made = new_entry(cache->mem, name, item, bytes);
    if (!made) return;

    pthread_mutex_lock(&cache->lock);
    bool is_kept = !find_entry(cache, name, made->hash) && grow_buckets(cache) && take_room(cache, made->bytes);
    if (is_kept) {
        item->references++;
        made->used_epoch = cache->epoch;
        link_entry(cache->buckets, cache->num_buckets, made);
        cache->count++;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!is_kept) mem_free(made);
}

/* ---- Following the timeline ---- */

static bool is_superseded(const entry *candidate, const void *context) {
    const tl_commit *commit = context;
    if (tl_file_groups_have(&commit->replaced, candidate->file_group.partition, candidate->file_group.file_id))
        return true;

    const tl_write_stat *stat =
        commit->num_stats ? bsearch(candidate, commit->stats, commit->num_stats, sizeof *stat, tl_file_group_order)
                          : NULL;
    if (!stat || !stat->name || !strcmp(stat->name, candidate->name)) return false;
    bool wrote_log = *stat->name == '.';
    return !wrote_log || (candidate->is_log && view_commit_is_log_compaction(commit));
}

static bool has_commit(const tl_timeline *timeline, const tl_instant *commit) {
    const tl_instant *found = tl_find_write(timeline, commit->requested);
    return found && found->commit && !strcmp(found->completed, commit->completed);
}

void file_cache_follow(file_cache *cache, const tl_timeline *before, const tl_timeline *now) {
    pthread_mutex_lock(&cache->lock);
    cache->epoch++;

    /* If the last commit is gone, the table was restored or made anew, or we have missed what was archived. */
    const tl_instant *last = cache->count && before ? tl_latest_write(before, TL_NOW) : NULL;
    if (last && !has_commit(now, last)) drop_where(cache, NULL, NULL);

    for (const tl_instant *instant = now->at; last && instant < now->at + now->count; instant++) {
        bool is_new = instant->commit && strcmp(instant->completed, last->completed) > 0;
        if (is_new) drop_where(cache, is_superseded, instant->commit);
    }
    pthread_mutex_unlock(&cache->lock);
}

uint64_t file_cache_epoch(file_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    uint64_t epoch = cache->epoch;
    pthread_mutex_unlock(&cache->lock);
    return epoch;
}

uint64_t file_cache_bytes(file_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    uint64_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}
