#include "table/faulty_store.h"

typedef struct {
    store_upload base;
    faulty_store *owner;
    store_upload *inner;
} faulty_upload;

static parka_status count_call(void *self, parka_error *err) {
    faulty_store *s = self;
    unsigned long call = ++s->calls;
    bool fails = s->fail_at && (call == s->fail_at || (s->keeps_failing && call > s->fail_at));
    return fails ? err_set(err, PARKA_IO, "planted fault") : PARKA_OK;
}

static store *inner(store *self) { return ((faulty_store *)self)->inner; }
#define PASS_ON(call, ...) (count_call(self, err) ? PARKA_IO : inner(self)->ops->call(inner(self), __VA_ARGS__, err))

static parka_status faulty_open(store *self, const char *key, io_input **out, parka_error *err) {
    return PASS_ON(open, key, out);
}

static parka_status faulty_create(store *self, const char *key, span bytes, parka_error *err) {
    faulty_store *s = (faulty_store *)self;
    if (s->before_create) s->before_create(s, key);
    if (!s->lands) return PASS_ON(create, key, bytes);
    TRY(s->inner->ops->create(s->inner, key, bytes, err));
    return count_call(s, err);
}

static parka_status upload_write(io_output *self, span bytes, parka_error *err) {
    const faulty_upload *up = (faulty_upload *)self;
    TRY(count_call(up->owner, err));
    return up->inner->output.write(&up->inner->output, bytes, err);
}

static parka_status upload_finish(store_upload *self, parka_error *err) {
    const faulty_upload *up = (faulty_upload *)self;
    TRY(count_call(up->owner, err));
    return up->inner->finish(up->inner, err);
}

static void upload_free(store_upload *self) {
    faulty_upload *up = (faulty_upload *)self;
    up->inner->free(up->inner);
    free(up);
}

static parka_status faulty_start_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    faulty_store *s = (faulty_store *)self;
    if (s->before_upload) s->before_upload(s);

    store_upload *started;
    TRY(PASS_ON(upload, key, &started));
    faulty_upload *up = malloc(sizeof *up);
    if (!up) abort();
    *up = (faulty_upload){{{upload_write}, upload_finish, upload_free}, (faulty_store *)self, started};
    *out = &up->base;
    return PARKA_OK;
}

static parka_status faulty_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                                parka_error *err) {
    return PASS_ON(list, folder, sizes, a, out);
}

static parka_status faulty_remove(store *self, const char *key, bool durably, parka_error *err) {
    return PASS_ON(remove, key, durably);
}
static parka_status faulty_make_folder(store *self, const char *folder, parka_error *err) {
    return PASS_ON(make_folder, folder);
}
static void faulty_prune(store *self, const char *folder) { inner(self)->ops->prune(inner(self), folder); }
static parka_status faulty_acquire_lease(store *self, const char *key, bool durably, store_lease **out,
                                         parka_error *err) {
    return PASS_ON(acquire_lease, key, durably, out);
}
static parka_status faulty_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    return PASS_ON(examine_lease, key, out);
}
static parka_status faulty_replace(store *self, const char *key, span bytes, parka_error *err) {
    return PASS_ON(replace, key, bytes);
}
static void faulty_free(store *self) { store_free(inner(self)); }

void faulty_store_init(faulty_store *s, store *wrapped) {
    static const store_ops ops = {faulty_open,          faulty_create,        faulty_replace,     faulty_start_upload,
                                  faulty_list,          faulty_remove,        faulty_make_folder, faulty_prune,
                                  faulty_acquire_lease, faulty_examine_lease, .free = faulty_free};
    *s = (faulty_store){.base = {&ops, wrapped->uri}, .inner = wrapped};
}
