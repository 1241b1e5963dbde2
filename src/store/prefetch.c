#include "store/prefetch.h"

#include <assert.h>

typedef struct prefetch_answer {
    const char *key;
    bool is_listing, missing;
    unsigned uses_left;
    buf bytes;
    arena a;
    store_listing listing;
} prefetch_answer;

static prefetch_answer *find(const store_prefetch *prefetch, const char *key, bool is_listing) {
    prefetch_answer *all = prefetch->answers.at;
    for (size_t i = prefetch->first_unused; i < prefetch->fetched; i++) {
        if (all[i].uses_left && all[i].is_listing == is_listing && !strcmp(all[i].key, key)) return &all[i];
    }
    return NULL;
}

static void use_up(store_prefetch *prefetch, prefetch_answer *given) {
    assert(given->uses_left > 0);
    if (--given->uses_left) return;

    buf_clear(&given->bytes);
    arena_clear(&given->a);
    while (prefetch->first_unused < prefetch->fetched && !prefetch->answers.at[prefetch->first_unused].uses_left)
        prefetch->first_unused++;
}

static parka_status prefetch_read(store *self, const char *key, buf *out, parka_error *err) {
    store_prefetch *prefetch = (store_prefetch *)self;
    prefetch_answer *found = find(prefetch, key, false);
    if (!found) return store_read(prefetch->inner, key, out, err);

    buf_put_span(out, buf_span(&found->bytes));
    use_up(prefetch, found);
    return found->missing ? err_set(err, PARKA_NOT_FOUND, "there is no %s/%s", self->uri, key) : buf_status(out, err);
}

static parka_status prefetch_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                                  parka_error *err) {
    store_prefetch *prefetch = (store_prefetch *)self;
    prefetch_answer *found = find(prefetch, folder, true);
    if (!found) return prefetch->inner->ops->list(prefetch->inner, folder, sizes, a, out, err);

    *out = (store_listing){0};
    TRY(ARENA_NEW(a, out->at, found->listing.count + 1, err));
    for (; out->count < found->listing.count; out->count++) {
        store_entry *entry = &out->at[out->count];
        *entry = found->listing.at[out->count];
        if (!(entry->name = arena_strdup(a, entry->name))) return err_memory(err);
    }

    use_up(prefetch, found);
    return PARKA_OK;
}

static parka_status prefetch_open(store *self, const char *key, io_input **out, parka_error *err) {
    const store_prefetch *prefetch = (store_prefetch *)self;
    const prefetch_answer *found = find(prefetch, key, false);
    if (found && !found->missing) return io_open_span(prefetch->a.mem, buf_span(&found->bytes), out, err);
    return prefetch->inner->ops->open(prefetch->inner, key, out, err);
}

static thread_pool *prefetch_waiters(store *self) {
    store *inner = ((store_prefetch *)self)->inner;
    return inner->ops->waiters(inner);
}

store_prefetch prefetch_new(mem_pool *mem, store *inner) {
    static const store_ops ops = {
        .open = prefetch_open, .list = prefetch_list, .waiters = prefetch_waiters, .read = prefetch_read};
    return (store_prefetch){.base = {&ops, inner->uri}, .inner = inner, .a.mem = mem, .answers.mem = mem};
}

void prefetch_clear(store_prefetch *prefetch) {
    for (size_t i = 0; i < prefetch->answers.count; i++) {
        buf_clear(&prefetch->answers.at[i].bytes);
        arena_clear(&prefetch->answers.at[i].a);
    }
    VEC_CLEAR(&prefetch->answers);
    arena_clear(&prefetch->a);
}

static void want(store_prefetch *prefetch, const char *key, bool is_listing) {
    mem_pool *mem = prefetch->a.mem;
    prefetch_answer wanted = {.key = key ? arena_strdup(&prefetch->a, key) : NULL,
                              .is_listing = is_listing,
                              .uses_left = 1,
                              .bytes.mem = mem,
                              .a.mem = mem};
    if (wanted.key) VEC_PUSH(&prefetch->answers, wanted);
    prefetch->failed |= !wanted.key || prefetch->answers.failed;
}

void prefetch_want_file(store_prefetch *prefetch, const char *key) { want(prefetch, key, false); }
void prefetch_want_listing(store_prefetch *prefetch, const char *folder) { want(prefetch, folder, true); }

static parka_status fetch_one(void *self, size_t index, parka_error *err) {
    const store_prefetch *prefetch = self;
    store *s = prefetch->inner;
    prefetch_answer *wanted = prefetch->answers.at + prefetch->fetched + index;
    if (wanted->is_listing) return s->ops->list(s, wanted->key, true, &wanted->a, &wanted->listing, err);

    parka_status rc = store_read(s, wanted->key, &wanted->bytes, err);
    wanted->missing = rc == PARKA_NOT_FOUND;
    return wanted->missing ? PARKA_OK : rc;
}

parka_status prefetch_fetch(store_prefetch *prefetch, parka_error *err) {
    size_t count = prefetch->answers.count;
    if (prefetch->failed) return err_memory(err);

    TRY(store_for(prefetch->inner, count - prefetch->fetched, fetch_one, prefetch, err));
    prefetch->fetched = count;
    return PARKA_OK;
}

const store_listing *prefetch_peek(const store_prefetch *prefetch, const char *folder) {
    const prefetch_answer *found = find(prefetch, folder, true);
    return found ? &found->listing : NULL;
}

void prefetch_repeat(store_prefetch *prefetch, const char *folder) {
    prefetch_answer *found = find(prefetch, folder, true);
    if (found) found->uses_left++;
}
