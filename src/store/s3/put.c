/* Writes one object, finds out whether a write that failed has landed after all, and checks that the server honours
 * conditional writes. */
#include <stdio.h>

#include "store/s3/s3.h"
#include "util/clock.h"

#define NO_SUCH_ETAG "\"00000000000000000000000000000000\""

s3_write_id s3_write_id_new(void) {
    util_clock *clock = clock_system();
    s3_write_id write_id;
    (void)snprintf(write_id.text, sizeof write_id.text, "%016llx%016llx", (unsigned long long)clock->random(clock),
                   (unsigned long long)clock->random(clock));
    return write_id;
}

s3_checksum s3_checksum_of(uint32_t crc) {
    /* Base64 of the four bytes, most significant first. */
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    s3_checksum sum = {"......=="};
    for (int i = 0; i < 6; i++) sum.text[i] = digits[(uint64_t)crc << 4 >> (30 - 6 * i) & 63];
    return sum;
}

/* A failed condition is checked even after a first try, since libcurl may have sent that twice. */
parka_status s3_confirm_create(s3_store *s, const char *key, const s3_write_id *write_id, const s3_reply *reply,
                               parka_status rc, parka_error *err) {
    bool may_have_landed = rc == PARKA_EXISTS || rc == PARKA_NOT_FOUND || reply->in_doubt;
    if (!rc || !may_have_landed) return rc;

    s3_reply found = s3_reply_new(s);
    parka_status head_status = s3_send(s, &(s3_call){.method = "HEAD", .key = key}, &found, NULL);
    bool ours = !head_status && text_equal(http_header(&found.http, S3_WRITE_ID_HEADER), write_id->text);
    s3_reply_clear(&found);
    if (ours) return PARKA_OK;
    if (!head_status || (head_status == PARKA_NOT_FOUND && rc == PARKA_EXISTS))
        return err_set(err, PARKA_EXISTS, "%s/%s already exists", s->base.uri, key);

    /* The object is not there, or we could not look. A request that is still on its way may yet create it. */
    if (s->locked_until_ms && (reply->in_doubt || head_status != PARKA_NOT_FOUND)) s->write_in_doubt = true;
    if (err) err->code = PARKA_IO;
    if (head_status == PARKA_IO && rc != PARKA_IO) err_mark_temporary(err);
    return PARKA_IO;
}

parka_status s3_put(s3_store *s, const char *key, io_input *body, uint32_t crc, bool if_absent, parka_error *err) {
    s3_write_id write_id = s3_write_id_new();
    s3_checksum sum = s3_checksum_of(crc);
    s3_call call = {.method = "PUT",
                    .key = key,
                    .body = body,
                    .headers = {2, {{S3_WRITE_ID_HEADER, write_id.text}, {S3_CHECKSUM_HEADER, sum.text}}}};
    s3_reply reply = s3_reply_new(s);
    s3_add_object_headers(s, &call);
    if (if_absent) http_add(&call.headers, "if-none-match", "*");

    parka_status rc = s3_send(s, &call, &reply, err);
    if (if_absent) rc = s3_confirm_create(s, key, &write_id, &reply, rc, err);
    s3_reply_clear(&reply);
    return rc;
}

static const parka_option failing_conditions[] = {{"if-none-match", "*"}, {"if-match", NO_SUCH_ETAG}};

typedef struct {
    s3_store *s;
    const char *key;
    bool refused[COUNT_OF(failing_conditions)];
} probe;

static parka_status try_condition(void *self, size_t index, parka_error *err) {
    probe *p = self;
    s3_checksum sum = s3_checksum_of(0); /* A bucket with Object Lock takes no write without one. */
    s3_call call = {
        .method = "PUT", .key = p->key, .headers = {2, {failing_conditions[index], {S3_CHECKSUM_HEADER, sum.text}}}};
    s3_reply reply = s3_reply_new(p->s);
    s3_add_object_headers(p->s, &call);

    parka_status rc = s3_send(p->s, &call, &reply, err);
    p->refused[index] = rc == PARKA_EXISTS;
    bool answered = rc == PARKA_EXISTS || rc == PARKA_NOT_FOUND || reply.http.status == 501;
    s3_reply_clear(&reply);
    return answered ? PARKA_OK : rc;
}

parka_status s3_probe_conditions(s3_store *s, const char *key, parka_error *err) {
    probe p = {.s = s, .key = key};
    /* The first round may be the one that creates the object, and then its conditions prove nothing. */
    for (int round = 0; round < 2 && !s->honours_conditions; round++) {
        TRY(pool_for(s->waiters, COUNT_OF(failing_conditions), try_condition, &p, err));
        if (p.refused[0] && p.refused[1]) s->honours_conditions = true;
    }
    if (s->honours_conditions) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "the store of %s does not honour %s on a PUT, so two writers could overwrite each other; parka can "
                   "read from it, but not write",
                   s->base.uri, p.refused[0] ? "If-Match" : "If-None-Match");
}

/* The probe's object stays, so that one round is enough for every writer but the first. */
parka_status s3_check_conditions(s3_store *s, parka_error *err) {
    return s3_probe_conditions(s, S3_TABLE_PROBE_KEY, err);
}
