#include "store/s3/folders.h"

#include "store/s3/s3.h"

static s3_store *as_s3(store *self) { return self->ops->open == s3_open ? (s3_store *)self : NULL; }

bool s3_copy_on_server(store *self, const char *key, const char *new_key) {
    s3_store *s = as_s3(self);
    if (!s || !store_key_is_safe(key)) return false;

    arena a = {.mem = s->mem};
    const char *path = arena_printf(&a, "/%s/%s%s", s->settings.bucket, s->settings.root, key);
    const char *source = path ? url_encode_path(&a, path) : NULL;
    s3_call call = {.method = "PUT", .key = new_key, .headers = {1, {{"x-amz-copy-source", source}}}};
    s3_reply reply = s3_reply_new(s);
    s3_add_object_headers(s, &call);

    /* A slow copy is answered 200 at once, and may then fail. */
    xml_document answer;
    bool is_copied = source && !s3_send(s, &call, &reply, NULL) &&
                     !xml_parse(&a, buf_span(&reply.http.body), &answer, NULL) &&
                     xml_find(answer.top, NULL, "CopyObjectResult");
    s3_reply_clear(&reply);
    arena_clear(&a);
    return is_copied;
}

void s3_share_probe(store *self, store *other) {
    if (as_s3(self) && as_s3(other) && as_s3(other)->honours_conditions) as_s3(self)->honours_conditions = true;
}

bool s3_remove_lock(store *self, store_lease *lock) {
    if (!as_s3(self)) return false;
    (void)self->ops->remove(self, S3_TABLE_PROBE_KEY, false, NULL);
    s3_remove_lease(lock);
    return true;
}

parka_status s3_remove_folder_mark(store *self, const char *folder, parka_error *err) {
    s3_store *s = as_s3(self);
    if (!s || !*folder) return PARKA_OK;

    s3_reply reply = s3_reply_new(s);
    parka_status rc = s3_send(s, &(s3_call){.method = "DELETE", .key = folder, .is_folder = true}, &reply, err);
    s3_reply_clear(&reply);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}
