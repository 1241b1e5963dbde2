/* Opens a store in a bucket of S3, or of a server that speaks its protocol, and has the operations that take a single
 * request. */
#include "store/s3/s3.h"

#include <libdeflate.h>
#include <stdio.h>

#define WAITERS 32 /* Threads, and so requests under way at once. */

static parka_status s3_read(store *self, const char *key, buf *out, parka_error *err) {
    s3_store *s = (s3_store *)self;
    s3_reply reply = s3_reply_new(s);
    parka_status rc = s3_send(s, &(s3_call){.method = "GET", .key = key}, &reply, err);
    if (!rc) buf_reserve(&reply.http.body, 0);

    if (!rc && !reply.http.body.data) {
        rc = err_memory(err);
    } else if (!rc && !out->data && !out->failed) {
        *out = reply.http.body; /* An empty buffer takes the body without a copy. */
        reply.http.body = (buf){0};
    } else if (!rc) {
        buf_put_span(out, buf_span(&reply.http.body));
        rc = buf_status(out, err);
    }
    s3_reply_clear(&reply);
    return rc;
}

static parka_status put_bytes(s3_store *s, const char *key, span bytes, bool if_absent, parka_error *err) {
    io_input *body;
    TRY(io_open_span(s->mem, bytes, &body, err));
    parka_status rc = s3_put(s, key, body, libdeflate_crc32(0, bytes.at, bytes.size), if_absent, err);
    io_close(body);
    return rc;
}

static parka_status s3_create(store *self, const char *key, span bytes, parka_error *err) {
    TRY(s3_check_conditions((s3_store *)self, err));
    return put_bytes((s3_store *)self, key, bytes, true, err);
}

static parka_status s3_replace(store *self, const char *key, span bytes, parka_error *err) {
    return put_bytes((s3_store *)self, key, bytes, false, err);
}

static parka_status s3_remove(store *self, const char *key, bool durably, parka_error *err) {
    (void)durably;
    s3_store *s = (s3_store *)self;
    s3_reply reply = s3_reply_new(s);
    parka_status rc = s3_send(s, &(s3_call){.method = "DELETE", .key = key}, &reply, err);
    s3_reply_clear(&reply);
    return rc == PARKA_NOT_FOUND || rc == PARKA_BAD_INPUT ? PARKA_OK : rc; /* A key that is too long names no file. */
}

/* Hadoop takes an empty object whose key ends in a slash for a folder, and Spark needs the timeline's to be there. */
static parka_status s3_make_folder(store *self, const char *folder, parka_error *err) {
    s3_store *s = (s3_store *)self;
    s3_checksum sum = s3_checksum_of(0);
    s3_call call = {
        .method = "PUT", .key = folder, .is_folder = true, .headers = {1, {{S3_CHECKSUM_HEADER, sum.text}}}};
    s3_reply reply = s3_reply_new(s);
    s3_add_object_headers(s, &call);
    parka_status rc = s3_check_conditions(s, err);
    if (!rc) rc = s3_send(s, &call, &reply, err);
    s3_reply_clear(&reply);
    return rc;
}

static void s3_prune(store *self, const char *folder) { (void)self, (void)folder; }

static thread_pool *s3_waiters(store *self) { return ((s3_store *)self)->waiters; }

static void s3_free(store *self) {
    s3_store *s = (s3_store *)self;
    pool_free(s->waiters);
    credentials_clear(&s->credentials);
    pthread_mutex_destroy(&s->lock);
    arena_clear(&s->a);
    mem_free(s);
}

static parka_status name_store(s3_store *s, const char *uri, parka_error *err) {
    const char *root = s->settings.root;
    char *whole = arena_printf(&s->a, "%.*s://%s/%s", (int)strcspn(uri, ":"), uri, s->settings.bucket, root);
    if (!whole) return err_memory(err);
    whole[strlen(whole) - 1] = 0;
    s->base.uri = whole;
    if (!*root || store_key_is_safe(whole + strlen(whole) + 1 - strlen(root))) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the path of %s has a part that is empty, '.' or '..'", whole);
}

parka_status store_new_s3(mem_pool *mem, const char *uri, const parka_option *options, size_t num_options, store **out,
                          parka_error *err) {
    static const store_ops ops = {
        .open = s3_open,
        .create = s3_create,
        .replace = s3_replace,
        .upload = s3_upload,
        .list = s3_list,
        .remove = s3_remove,
        .make_folder = s3_make_folder,
        .prune = s3_prune,
        .acquire_lease = s3_acquire_lease,
        .examine_lease = s3_examine_lease,
        .free = s3_free,
        .waiters = s3_waiters,
        .read = s3_read,
        .lock = s3_lock,
        .abort_uploads = s3_abort_uploads,
    };

    s3_store *s;
    parka_status rc;
    TRY(MEM_NEW(mem, s, 1, err));
    s->base.ops = &ops;
    s->mem = s->a.mem = mem;
    pthread_mutex_init(&s->lock, NULL);
    credentials_init(&s->credentials, mem, &s->settings);

    TRY_DONE(s3_settings_load(&s->a, uri, options, num_options, &s->settings, err));
    TRY_DONE(xml_load(err));
    TRY_DONE(name_store(s, uri, err));
    TRY_DONE(pool_new(mem, WAITERS, &s->waiters, err));
    (void)snprintf(s->region, sizeof s->region, "%s", s->settings.text[S3_REGION]);
    *out = &s->base;
done:
    if (rc) s3_free(&s->base);
    return rc;
}
