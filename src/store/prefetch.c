#include "store/prefetch.h"

typedef struct {
    const char *key;
    bool is_listing, missing;
    unsigned uses;
    buf bytes;
    arena a;
    store_listing listing;
} answer;

static answer *find(const store_ahead *ahead, const char *key, bool is_listing) {
    answer *all = BUF_ITEMS(&ahead->answers, answer);
    for (size_t i = ahead->first_unused; i < ahead->fetched; i++) {
        if (all[i].uses && all[i].is_listing == is_listing && !strcmp(all[i].key, key)) return &all[i];
    }
    return NULL;
}

static void use_up(store_ahead *ahead, answer *given) {
    if (--given->uses) return;
    buf_clear(&given->bytes);
    arena_clear(&given->a);
    while (ahead->first_unused < ahead->fetched && !BUF_ITEMS(&ahead->answers, answer)[ahead->first_unused].uses)
        ahead->first_unused++;
}

static parka_status ahead_read(store *self, const char *key, buf *out, parka_error *err) {
    store_ahead *ahead = (store_ahead *)self;
    answer *found = find(ahead, key, false);
    if (!found) return store_read(ahead->inner, key, out, err);
    buf_put_span(out, buf_span(&found->bytes));
    use_up(ahead, found);
    return found->missing ? err_set(err, PARKA_NOT_FOUND, "there is no %s/%s", self->uri, key) : buf_status(out, err);
}

static parka_status ahead_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                               parka_error *err) {
    store_ahead *ahead = (store_ahead *)self;
    answer *found = find(ahead, folder, true);
    if (!found) return ahead->inner->ops->list(ahead->inner, folder, sizes, a, out, err);
    *out = (store_listing){0};
    TRY(ARENA_NEW(a, out->at, found->listing.count + 1, err));
    for (; out->count < found->listing.count; out->count++) {
        store_entry *entry = &out->at[out->count];
        *entry = found->listing.at[out->count];
        if (!(entry->name = arena_strdup(a, entry->name))) return err_memory(err);
    }
    use_up(ahead, found);
    return PARKA_OK;
}

static parka_status ahead_open(store *self, const char *key, io_input **out, parka_error *err) {
    const store_ahead *ahead = (store_ahead *)self;
    const answer *found = find(ahead, key, false);
    if (found && !found->missing) return io_open_span(ahead->a.mem, buf_span(&found->bytes), out, err);
    return ahead->inner->ops->open(ahead->inner, key, out, err);
}

static thread_pool *ahead_waiters(store *self) {
    store *inner = ((store_ahead *)self)->inner;
    return inner->ops->waiters(inner);
}

store_ahead ahead_new(mem_pool *mem, store *inner) {
    static const store_ops ops = {.open = ahead_open, .list = ahead_list, .waiters = ahead_waiters, .read = ahead_read};
    return (store_ahead){.base = {&ops, inner->uri}, .inner = inner, .a.mem = mem, .answers.mem = mem};
}

void ahead_clear(store_ahead *ahead) {
    for (size_t i = 0; i < BUF_COUNT(&ahead->answers, answer); i++) {
        buf_clear(&BUF_ITEMS(&ahead->answers, answer)[i].bytes);
        arena_clear(&BUF_ITEMS(&ahead->answers, answer)[i].a);
    }
    buf_clear(&ahead->answers);
    arena_clear(&ahead->a);
}

static void want(store_ahead *ahead, const char *key, bool is_listing) {
    mem_pool *mem = ahead->a.mem;
    answer wanted = {.key = key ? arena_strdup(&ahead->a, key) : NULL,
                     .is_listing = is_listing,
                     .uses = 1,
                     .bytes.mem = mem,
                     .a.mem = mem};
    if (wanted.key) BUF_PUSH(&ahead->answers, wanted);
    ahead->failed |= !wanted.key || ahead->answers.failed;
}

void ahead_want_file(store_ahead *ahead, const char *key) { want(ahead, key, false); }
void ahead_want_listing(store_ahead *ahead, const char *folder) { want(ahead, folder, true); }

static parka_status fetch_one(void *self, size_t index, parka_error *err) {
    const store_ahead *ahead = self;
    store *s = ahead->inner;
    answer *wanted = BUF_ITEMS(&ahead->answers, answer) + ahead->fetched + index;
    if (wanted->is_listing) return s->ops->list(s, wanted->key, true, &wanted->a, &wanted->listing, err);
    parka_status rc = store_read(s, wanted->key, &wanted->bytes, err);
    wanted->missing = rc == PARKA_NOT_FOUND;
    return wanted->missing ? PARKA_OK : rc;
}

parka_status ahead_fetch(store_ahead *ahead, parka_error *err) {
    size_t count = BUF_COUNT(&ahead->answers, answer);
    if (ahead->failed) return err_memory(err);
    TRY(store_for(ahead->inner, count - ahead->fetched, fetch_one, ahead, err));
    ahead->fetched = count;
    return PARKA_OK;
}

const store_listing *ahead_peek(const store_ahead *ahead, const char *folder) {
    const answer *found = find(ahead, folder, true);
    return found ? &found->listing : NULL;
}

void ahead_repeat(store_ahead *ahead, const char *folder) {
    answer *found = find(ahead, folder, true);
    if (found) found->uses++;
}
