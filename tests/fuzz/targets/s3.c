/* The S3 store against a server that is this file: the linker sends http_send here, so no socket is opened.
 * An input is a byte that picks the call, and then the replies in turn, each ended by a byte of 1:
 *   status, a line end | headers, each with a line end | a line end | body */
#include <pthread.h>

#include "fuzz.h"
#include "store/s3/client.h"
#include "store/s3/roles.h"

enum { LIST, OPEN, READ, CREATE, ABORT_UPLOADS, EXAMINE, LOCK, ASSUME_ROLE, CONTAINER_ROLE, CALLS };

static span replies;
static pthread_mutex_t replies_lock = PTHREAD_MUTEX_INITIALIZER;

void fuzz_script_http(span script) { replies = script; }

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage) */
__typeof__(http_send) __wrap_http_send, __real_http_send;
/* Makes the link fail without --wrap. */
__typeof__(http_send) *const fuzz_unused_http_send = __real_http_send;

parka_status __wrap_http_send(const http_settings *settings, const http_request *request, http_reply *reply,
                              parka_error *err) {
    (void)settings;
    assert_true(text_starts(request->url, FUZZ_ENDPOINT "/"));
    pthread_mutex_lock(&replies_lock);
    span next = fuzz_take_until(&replies, 1);
    pthread_mutex_unlock(&replies_lock);
    span status = fuzz_take_until(&next, '\n');
    reply->status = 0;
    reply->headers.size = reply->body.size = 0;
    reply->transient = false;
    reply->sent = true;
    if (status.size != 3) return err_set(err, PARKA_IO, "no answer");
    for (size_t i = 0; i < status.size; i++) reply->status = reply->status * 10 + (status.at[i] & 15) % 10;
    for (span line; (line = fuzz_take_until(&next, '\n')).size;) {
        buf_put_span(&reply->headers, line);
        buf_put_byte(&reply->headers, 0);
    }
    buf_put_span(&reply->body, next);
    /* The sources of keys would sleep, and ask again. */
    arena a = {.mem = test_mem};
    xml_document answer;
    CHECK_OK(xml_parse(&a, next, &answer, &test_error));
    bool busy = http_is_busy(reply->status) || text_equal(xml_text(answer.top, "Code"), "Throttling");
    arena_clear(&a);
    if (busy && !strstr(request->url, "/bucket")) reply->status = 400, reply->body.size = 0;
    return PARKA_OK;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage) */

static parka_status read_parts(store *s, arena *a) {
    io_input *in;
    TRY(s->ops->open(s, "a/b.parquet", &in, &test_error));
    size_t size = MIN(in->size, 16);
    uint8_t *bytes = arena_alloc(a, size + 1, 1);
    parka_status rc = io_read(in, in->size - size, bytes, size, &test_error);
    if (!rc) rc = io_read(in, 0, bytes, size, &test_error);
    io_close(in);
    return rc;
}

static parka_status call(store *s, unsigned which, arena *a, buf *bytes) {
    const s3_settings *settings = &((s3_store *)s)->settings;
    store_listing names;
    lease_status status;
    store_lease *lock;
    aws_keys keys;
    switch (which) {
    case LIST: return s->ops->list(s, "a", true, a, &names, &test_error);
    case OPEN: return read_parts(s, a);
    case READ: return s->ops->read(s, "a/b", bytes, &test_error);
    case CREATE: return s->ops->create(s, "a/b", span_of_text("text"), &test_error);
    case ABORT_UPLOADS: s->ops->abort_uploads(s, "a/b"); return PARKA_OK;
    case EXAMINE: return s->ops->examine_lease(s, "a/b", &status, &test_error);
    case LOCK:
        TRY(s->ops->lock(s, "lock.json", &lock, &test_error));
        lock->abandon(lock);
        return PARKA_OK;
    case ASSUME_ROLE:
        return role_assume(a, settings, &(aws_role){.arn = "arn"}, &(aws_keys){.id = "id", .secret = "secret"}, &keys,
                           &test_error);
    default: return role_of_container(a, settings, &keys, &test_error);
    }
}

static bool run(span input) {
    static const parka_option options[] = {{"endpoint_url", FUZZ_ENDPOINT},
                                           {"endpoint_url_sts", FUZZ_ENDPOINT},
                                           {"container_credentials_full_uri", FUZZ_ENDPOINT "/keys"},
                                           {"ec2_metadata_disabled", "true"},
                                           {"config_file", "/dev/null"},
                                           {"shared_credentials_file", "/dev/null"},
                                           {"access_key_id", "id"},
                                           {"secret_access_key", "secret"},
                                           {"session_token", "token"},
                                           {"region", "us-east-1"},
                                           {"force_path_style", "true"},
                                           {"max_retries", "0"}};
    arena a = {.mem = test_mem};
    buf bytes = {.mem = test_mem};
    store *s;
    unsigned which = fuzz_take_byte(&input) % CALLS;
    fuzz_script_http(input);
    CHECK_OK(store_new_s3(test_mem, "s3://bucket/t", options, COUNT_OF(options), &s, &test_error));
    ((s3_store *)s)->honours_conditions = true;
    bool answered = fuzz_ok(call(s, which, &a, &bytes));
    store_free(s);
    buf_clear(&bytes);
    arena_clear(&a);
    return answered;
}

#define OK "200\ndate: Fri, 24 May 2013 00:00:00 GMT\nlast-modified: Fri, 24 May 2013 00:00:00 GMT\netag: \"e\"\n"
#define LEASE "{\"owner\":\"o\",\"validUntil\":1369353500000,\"expired\":false}"

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "%00" OK "\n<ListBucketResult><IsTruncated>true</IsTruncated><EncodingType>url</EncodingType><Contents><Key>t/"
        "a/b%252B+&amp;&#x41;</Key><Size>12</Size></Contents>"
        "<NextContinuationToken>n</NextContinuationToken></ListBucketResult>%01" OK
        "\n<ListBucketResult><IsTruncated>false</IsTruncated><CommonPrefixes><Prefix>t/a/c/</Prefix></CommonPrefixes></"
        "ListBucketResult>",
        "%01206\netag: \"e\"\ncontent-range: bytes 0-3/4\n\nPAR1",
        "%01206\netag: \"e\"\ncontent-range: bytes 96-99/100\n\nPAR1%01206\netag: \"e\"\ncontent-range: bytes "
        "84-99/100\n\nsixteen bytes...",
        "%02301\nx-amz-bucket-region: "
        "eu-west-1\n\n%01403\n\n<Error><Code>RequestTimeTooSkewed</Code><Message>m</Message></Error>%01" OK "\nbody",
        "%02400\n\n<Error><Code>ExpiredToken</Code><Region>eu-west-2</Region></Error>%01" OK "\n",
        "%03" OK "\n",
        "%03503\n\n<Error><Code>SlowDown</Code></Error>%01" OK "\ntext",
        "%04" OK "\n<ListMultipartUploadsResult><Upload><Key>t/a/b</Key><UploadId>u</UploadId></Upload></"
        "ListMultipartUploadsResult>%01204\n\n",
        "%05" OK "\n" LEASE,
        "%06" OK "\n" LEASE "%01" OK "\n" LEASE "%01" OK "\n",
        "%06412\n\n%01" OK "\n" LEASE "%01" OK "\n",
        "%07" OK "\n<Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</"
        "SessionToken><Expiration>2013-05-24T00:00:00.5Z</Expiration></Credentials>",
        "%08" OK "\n{\"AccessKeyId\":\"a\",\"SecretAccessKey\":\"s\",\"Token\":\"t\",\"Expiration\":\"2013-05-24T00:00:"
        "00+01:00\"}",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_s3 = {"s3", run, seed, 500};
