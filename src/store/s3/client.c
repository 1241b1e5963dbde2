#include "store/s3/client.h"

#include <stdio.h>
#include <time.h>

#include "os/os.h"
#include "util/clock.h"
#include "util/digest/sha256.h"

#define LONGEST_KEY 1024
#define FIRST_PAUSE_MS 25
#define LONGEST_PAUSE_MS 5000
#define MOST_CORRECTIONS 3

/* What to do after a request has failed. */
typedef enum {
    RETRY_NEVER,
    RETRY_AFTER_PAUSE, /* The server or the network was overloaded or down. */
    RETRY_AT_ONCE,     /* Our region, clock or credentials were wrong, and have been corrected. */
} retry_plan;

static bool is_write(const s3_call *call) {
    return strcmp(call->method, "GET") != 0 && strcmp(call->method, "HEAD") != 0;
}

static parka_status encode_path(const s3_store *s, const s3_call *call, const url_address *bucket, arena *a,
                                const char **out, parka_error *err) {
    const char *key =
        call->key ? arena_printf(a, "%s%s%s", s->settings.root, call->key, call->is_folder ? "/" : "") : "";
    if (call->key && !store_key_is_safe(call->key))
        return err_set(err, PARKA_CORRUPT, "the path '%s' leaves the table", call->key);
    if (key && strlen(key) > LONGEST_KEY)
        return err_set(err, PARKA_BAD_INPUT, "S3 allows no key longer than %d bytes", LONGEST_KEY);

    const char *encoded = key ? url_encode_path(a, key) : NULL;
    *out = encoded ? arena_printf(a, "%s%s%s", bucket->path, *key || !*bucket->path ? "/" : "", encoded) : NULL;
    return *out ? PARKA_OK : err_memory(err);
}

/* Builds the HTTP request and signs it. `keys` gets the credentials that were used. */
static parka_status prepare(s3_store *s, const s3_call *call, const char *region, arena *a, aws_keys *keys,
                            http_request *out, parka_error *err) {
    static const char empty_hash[] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    url_address bucket;
    sigv4_request signing = {
        .region = region, .service = "s3", .method = call->method, .query = url_encode_query(a, call->query)};
    TRY(signing.query ? s3_bucket_address(a, &s->settings, region, &bucket, err) : err_memory(err));
    TRY(encode_path(s, call, &bucket, a, &signing.path, err));

    const char *url = arena_printf(a, "http%s://%s%s%s%s", bucket.secure ? "s" : "", bucket.host, signing.path,
                                   *signing.query ? "?" : "", signing.query);
    if (!url) return err_memory(err);
    *out = (http_request){call->method, url, call->headers, call->body, call->at_most_once};
    if (s->settings.number[S3_REQUEST_PAYER]) http_add(&out->headers, "x-amz-request-payer", "requester");
    if (s->settings.number[S3_SKIP_SIGNATURE]) return PARKA_OK;

    TRY(credentials_get(&s->credentials, a, keys, err));
    signing.host = bucket.host;
    signing.now_ms = clock_system()->now_ms(clock_system()) + (s->signs_by_server_time ? s->server_ahead_ms : 0);
    signing.payload_hash = call->body ? text_or(call->body_hash, "UNSIGNED-PAYLOAD") : empty_hash;
    http_add(&out->headers, "x-amz-content-sha256", signing.payload_hash);
    return sigv4_sign(a, keys, &signing, &out->headers, err);
}

/* Switches to the region that the reply names, and says whether it differs from the one that was `tried`. */
static bool follow_region(s3_store *s, const http_reply *reply, const xml_element *answer, const char *tried) {
    const char *region = text_or(http_header(reply, "x-amz-bucket-region"), xml_text(answer, "Region"));
    if (!aws_region_is_sound(region) || strlen(region) >= S3_REGION_SIZE || !strcmp(region, tried)) return false;

    pthread_mutex_lock(&s->lock);
    (void)snprintf(s->region, sizeof s->region, "%s", region);
    pthread_mutex_unlock(&s->lock);
    return true;
}

static retry_plan plan_retry(s3_store *s, const http_reply *reply, const xml_element *answer, const char *region,
                             const aws_keys *keys) {
    static const char *transient_codes[] = {"RequestTimeout",
                                            "SlowDown",
                                            "InternalError",
                                            "OperationAborted",
                                            "ConditionalRequestConflict",
                                            "BadDigest",
                                            "IncompleteBody",
                                            "XAmzContentChecksumMismatch"};
    const char *code = xml_text(answer, "Code");
    if (http_is_busy(reply->status) || text_list_has((text_list){COUNT_OF(transient_codes), transient_codes}, code))
        return RETRY_AFTER_PAUSE;

    if (reply->status / 100 == 3 || reply->status == 400) {
        if (follow_region(s, reply, answer, region)) return RETRY_AT_ONCE;
    }
    if (!strcmp(code, "RequestTimeTooSkewed")) {
        s->signs_by_server_time = true;
        return RETRY_AT_ONCE;
    }

    bool is_unexplained = !*code && reply->status == 400; /* The answer to a HEAD has no body. */
    bool may_have_expired = is_unexplained || !strcmp(code, "ExpiredToken") || !strcmp(code, "TokenRefreshRequired");
    if (!keys->token || !may_have_expired) return RETRY_NEVER;
    credentials_distrust(&s->credentials, keys);
    return RETRY_AT_ONCE;
}

static parka_status classify_reply(s3_store *s, const s3_call *call, const http_reply *reply, const char *region,
                                   const aws_keys *keys, arena *a, retry_plan *next, parka_error *err) {
    int64_t server_ms = http_parse_time(http_header(reply, "date"));
    if (server_ms) s->server_ahead_ms = server_ms - clock_system()->now_ms(clock_system());
    bool says_success = reply->status / 100 == 2;
    if (says_success && strcmp(call->method, "POST") != 0) return PARKA_OK;

    /* A slow POST is answered 200 at once, and may then fail. */
    xml_document answer;
    TRY(xml_parse(a, buf_span(&reply->body), &answer, err));
    if (says_success && !xml_find(answer.top, NULL, "Error")) return PARKA_OK;

    const char *code = xml_text(answer.top, "Code"), *message = xml_text(answer.top, "Message");
    parka_status rc = PARKA_IO;
    if ((reply->status == 404 && strcmp(code, "NoSuchBucket") != 0) || !strcmp(code, "NoSuchUpload"))
        rc = PARKA_NOT_FOUND;
    else if (reply->status == 412 || !strcmp(code, "PreconditionFailed")) rc = PARKA_EXISTS;
    else *next = plan_retry(s, reply, answer.top, region, keys);

    err_describe(err, rc, "S3 answered %d%s%.64s%s%.300s", reply->status, *code ? " " : "", code, *message ? ": " : "",
                 message);
    sigv4_redact(keys, err);
    return rc;
}

static parka_status try_once(s3_store *s, const s3_call *call, s3_reply *reply, retry_plan *next, parka_error *err) {
    arena a = {.mem = s->mem};
    aws_keys keys = {0};
    http_settings http = s->settings.http;
    http_request request;
    char region[S3_REGION_SIZE];
    parka_status rc;
    *next = RETRY_NEVER;

    pthread_mutex_lock(&s->lock);
    memcpy(region, s->region, sizeof region);
    pthread_mutex_unlock(&s->lock);
    TRY_DONE(prepare(s, call, region, &a, &keys, &request, err));

    /* This check fences the table's lock: once the lease has lapsed, we send no change. */
    int64_t locked_until_ms = call->max_wait_ms || !is_write(call) ? 0 : s->locked_until_ms;
    if (locked_until_ms && os_uptime_ms() >= locked_until_ms)
        TRY_DONE(err_set(err, PARKA_CONFLICT, "the table's lock could not be renewed in time"));
    if (call->max_wait_ms) http.stall_ms = MIN(http.stall_ms, call->max_wait_ms / 3);

    rc = http_send(&http, &request, &reply->http, err);
    if (reply->http.transient) *next = RETRY_AFTER_PAUSE;
    if (!rc) rc = classify_reply(s, call, &reply->http, region, &keys, &a, next, err);

    bool refused = reply->http.status >= 300 && reply->http.status < 500;
    reply->in_doubt |= rc && reply->http.sent && !refused && is_write(call);
done:
    arena_clear(&a);
    return rc;
}

static parka_status add_context(const s3_store *s, const s3_call *call, const s3_reply *reply, parka_status rc,
                                int64_t tries, parka_error *err) {
    char count[48] = "";
    /* A conflict promises that nothing was written, which an earlier try may have done. */
    if (rc == PARKA_CONFLICT && reply->in_doubt) rc = PARKA_IO;
    if (tries > 1) (void)snprintf(count, sizeof count, ", tried %lld times", (long long)tries);
    return err_wrap(err, rc, "%s %.500s/%.200s%s", call->method, s->base.uri, text_or(call->key, ""), count);
}

parka_status s3_send(s3_store *s, const s3_call *call, s3_reply *reply, parka_error *err) {
    util_clock *clock = clock_system();
    int64_t deadline_ms =
        os_uptime_ms() + (call->max_wait_ms ? call->max_wait_ms : s->settings.number[S3_RETRY_TIMEOUT]);
    reply->in_doubt = false;
    reply->http.status = 0;

    for (int64_t retries = 0, corrections = 0;;) {
        retry_plan next;
        parka_status rc = try_once(s, call, reply, &next, err);
        if (!rc) return PARKA_OK;
        if (next == RETRY_AT_ONCE && corrections++ < MOST_CORRECTIONS) continue;

        /* Exponential backoff, with a random pause up to the bound. */
        int64_t longest_us = MIN(FIRST_PAUSE_MS << MIN(retries, 16), LONGEST_PAUSE_MS) * INT64_C(1000);
        int64_t pause_us = (int64_t)(clock->random(clock) % (uint64_t)longest_us);
        bool is_out_of_tries = retries == s->settings.number[S3_MAX_RETRIES];
        if (next != RETRY_AFTER_PAUSE || is_out_of_tries || os_uptime_ms() + pause_us / 1000 >= deadline_ms) {
            if (next == RETRY_AFTER_PAUSE || rc == PARKA_CONFLICT) err_mark_temporary(err);
            return add_context(s, call, reply, rc, retries + 1, err);
        }

        clock->sleep_us(clock, pause_us);
        retries++;
    }
}

parka_status s3_send_bytes(s3_store *s, s3_call call, span body, s3_reply *reply, parka_error *err) {
    sha256_hex hash = sha256_format(sha256_of(body));
    call.body_hash = hash.text;
    TRY(io_open_span(s->mem, body, &call.body, err));
    parka_status rc = s3_send(s, &call, reply, err);
    io_close(call.body);
    return rc;
}

void s3_add_object_headers(const s3_store *s, s3_call *call) {
    http_add(&call->headers, "x-amz-server-side-encryption", s->settings.text[S3_ENCRYPTION]);
    http_add(&call->headers, "x-amz-server-side-encryption-aws-kms-key-id", s->settings.text[S3_KMS_KEY]);
}

parka_status s3_take_etag(const s3_reply *reply, char etag[S3_ETAG_SIZE], parka_error *err) {
    const char *found = http_header(&reply->http, "etag");
    if (found && *found && snprintf(etag, S3_ETAG_SIZE, "%s", found) < S3_ETAG_SIZE) return PARKA_OK;
    return err_set(err, PARKA_IO, "the store's answer has no usable ETag");
}
