#include "store/within.h"

#include <limits.h>
#include <stdio.h>

typedef struct {
    store base;
    store_ops ops;
    store *outer;
    char folder[];
} inner_store;

typedef struct {
    char text[PATH_MAX + 1]; /* One that was cut short is still too long for any store. */
} outer_key;

static store *outer_of(const store *self) { return ((const inner_store *)self)->outer; }

static const char *translate(const store *self, const char *key, outer_key *out) {
    (void)snprintf(out->text, sizeof out->text, "%s%s%s", ((const inner_store *)self)->folder, *key ? "/" : "", key);
    return out->text;
}

/* Calls the outer store's `operation` on the key. */
#define FORWARD(operation, self, key, ...)                                                                             \
    outer_of(self)->ops->operation(outer_of(self), translate((self), (key), &(outer_key){""}), __VA_ARGS__)

static parka_status inner_open(store *self, const char *key, io_input **out, parka_error *err) {
    return FORWARD(open, self, key, out, err);
}

static parka_status inner_create(store *self, const char *key, span bytes, parka_error *err) {
    return FORWARD(create, self, key, bytes, err);
}

static parka_status inner_replace(store *self, const char *key, span bytes, parka_error *err) {
    return FORWARD(replace, self, key, bytes, err);
}

static parka_status inner_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    return FORWARD(upload, self, key, out, err);
}

static parka_status inner_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                               parka_error *err) {
    return FORWARD(list, self, folder, sizes, a, out, err);
}

static parka_status inner_remove(store *self, const char *key, bool durably, parka_error *err) {
    return FORWARD(remove, self, key, durably, err);
}

static parka_status inner_make_folder(store *self, const char *folder, parka_error *err) {
    return store_is_remote(self) ? PARKA_OK : FORWARD(make_folder, self, folder, err);
}

static void inner_prune(store *self, const char *folder) {
    outer_of(self)->ops->prune(outer_of(self), translate(self, folder, &(outer_key){""}));
}

static parka_status inner_acquire_lease(store *self, const char *key, bool durably, store_lease **out,
                                        parka_error *err) {
    return FORWARD(acquire_lease, self, key, durably, out, err);
}

static parka_status inner_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    return FORWARD(examine_lease, self, key, out, err);
}

static parka_status inner_read(store *self, const char *key, buf *out, parka_error *err) {
    return FORWARD(read, self, key, out, err);
}

static void inner_abort_uploads(store *self, const char *key) {
    outer_of(self)->ops->abort_uploads(outer_of(self), translate(self, key, &(outer_key){""}));
}

static thread_pool *inner_waiters(store *self) { return outer_of(self)->ops->waiters(outer_of(self)); }
static void inner_free(store *self) { mem_free(self); }

static parka_status renew_nothing(store_lease *self, parka_error *err) {
    (void)self, (void)err;
    return PARKA_OK;
}

static void release_nothing(store_lease *self) { (void)self; }

static parka_status inner_lock(store *self, const char *key, store_lease **out, parka_error *err) {
    static store_lease uncontested = {renew_nothing, release_nothing, release_nothing};
    (void)self, (void)key, (void)err;
    *out = &uncontested;
    return PARKA_OK;
}

parka_status store_new_within(mem_pool *mem, store *outer, const char *folder, store **out, parka_error *err) {
    size_t size = strlen(folder) + 1;
    inner_store *self = mem_alloc(mem, sizeof *self + size);
    if (!self) return err_memory(err);

    self->base = (store){&self->ops, outer->uri};
    self->ops = (store_ops){.open = inner_open,
                            .create = inner_create,
                            .replace = inner_replace,
                            .upload = inner_upload,
                            .list = inner_list,
                            .remove = inner_remove,
                            .make_folder = inner_make_folder,
                            .prune = inner_prune,
                            .acquire_lease = inner_acquire_lease,
                            .examine_lease = inner_examine_lease,
                            .free = inner_free,
                            .lock = inner_lock,
                            .waiters = outer->ops->waiters ? inner_waiters : NULL,
                            .read = outer->ops->read ? inner_read : NULL,
                            .abort_uploads = outer->ops->abort_uploads ? inner_abort_uploads : NULL};
    self->outer = outer;
    memcpy(self->folder, folder, size);
    *out = &self->base;
    return PARKA_OK;
}
