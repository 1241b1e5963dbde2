/* A folder of another store, as a store. It shares that store's connections, credentials and faults. */
#include <limits.h>
#include <stdio.h>

#include "store/store.h"

typedef struct {
    store base;
    store *parent;
    const char *folder; /* The end of `uri`. */
    char uri[];
} inner_store;

typedef struct {
    store *parent;
    char key[PATH_MAX];
} outer_place;

static parka_status find(const store *self, const char *key, outer_place *out, parka_error *err) {
    const inner_store *inner = (const inner_store *)self;
    out->parent = inner->parent;
    if (snprintf(out->key, PATH_MAX, "%s%s%s", inner->folder, *key ? "/" : "", key) < PATH_MAX) return PARKA_OK;
    return err_set(err, PARKA_IO, "the path %s/%s is too long", self->uri, key);
}

static parka_status inner_open(store *self, const char *key, io_input **out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->open(at.parent, at.key, out, err);
}

static parka_status inner_create(store *self, const char *key, span bytes, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->create(at.parent, at.key, bytes, err);
}

static parka_status inner_replace(store *self, const char *key, span bytes, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->replace(at.parent, at.key, bytes, err);
}

static parka_status inner_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->upload(at.parent, at.key, out, err);
}

static parka_status inner_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                               parka_error *err) {
    outer_place at;
    TRY(find(self, folder, &at, err));
    return at.parent->ops->list(at.parent, at.key, sizes, a, out, err);
}

static parka_status inner_remove(store *self, const char *key, bool durably, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->remove(at.parent, at.key, durably, err);
}

static parka_status inner_make_folder(store *self, const char *folder, parka_error *err) {
    outer_place at;
    TRY(find(self, folder, &at, err));
    return at.parent->ops->make_folder(at.parent, at.key, err);
}

static void inner_prune(store *self, const char *folder) {
    outer_place at;
    if (!find(self, folder, &at, NULL)) at.parent->ops->prune(at.parent, at.key);
}

static parka_status inner_claim(store *self, const char *key, bool durably, store_claim **out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->claim(at.parent, at.key, durably, out, err);
}

static parka_status inner_examine_claim(store *self, const char *key, claim_status *out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->examine_claim(at.parent, at.key, out, err);
}

static void inner_free(store *self) { mem_free(self); }

static thread_pool *inner_waiters(store *self) {
    store *parent = ((inner_store *)self)->parent;
    return parent->ops->waiters(parent);
}

static parka_status inner_read(store *self, const char *key, buf *out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return store_read(at.parent, at.key, out, err);
}

static parka_status inner_lock(store *self, const char *key, store_claim **out, parka_error *err) {
    outer_place at;
    TRY(find(self, key, &at, err));
    return at.parent->ops->lock(at.parent, at.key, out, err);
}

static void inner_abort_uploads(store *self, const char *key) {
    outer_place at;
    if (!find(self, key, &at, NULL)) at.parent->ops->abort_uploads(at.parent, at.key);
}

#define EVERY_STORES_OPS                                                                                               \
    .open = inner_open, .create = inner_create, .replace = inner_replace, .upload = inner_upload, .list = inner_list,  \
    .remove = inner_remove, .make_folder = inner_make_folder, .prune = inner_prune, .claim = inner_claim,              \
    .examine_claim = inner_examine_claim, .free = inner_free

parka_status store_new_within(mem_pool *mem, store *parent, const char *folder, store **out, parka_error *err) {
    static const store_ops near = {EVERY_STORES_OPS};
    static const store_ops remote = {EVERY_STORES_OPS, .waiters = inner_waiters, .read = inner_read, .lock = inner_lock,
                                     .abort_uploads = inner_abort_uploads};
    size_t start = strlen(parent->uri) + 1, size = start + strlen(folder) + 1;
    inner_store *inner = mem_alloc(mem, sizeof *inner + size);
    if (!inner) return err_memory(err);
    *inner = (inner_store){{store_is_remote(parent) ? &remote : &near, inner->uri}, parent, inner->uri + start};
    (void)snprintf(inner->uri, size, "%s/%s", parent->uri, folder);
    *out = &inner->base;
    return PARKA_OK;
}
