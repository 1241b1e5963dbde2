#include "store/s3/sigv4.h"

#include <time.h>

#include "net/hmac.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DATE_SIZE 8
#define SECRET_PREFIX_SIZE                                                                                             \
    12 /* We search for only this much of a secret, since a message may be cut short within it. */

static void put_trimmed(buf *out, const char *value) {
    for (value += strspn(value, " "); *value; value++) {
        if (value[0] != ' ' || (value[1] && value[1] != ' ')) buf_put_byte(out, (uint8_t)*value);
    }
}

static void put_canonical(buf *out, const sigv4_request *request, const http_pairs *headers, const char *names) {
    buf_printf(out, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < headers->count; i++) {
        buf_printf(out, "%s:", headers->at[i].key);
        put_trimmed(out, headers->at[i].value);
        buf_put_byte(out, '\n');
    }
    buf_printf(out, "\n%s\n%s", names, request->payload_hash);
}

/* Each step is keyed by the digest of the one before. */
static parka_status sign_in_steps(const char *secret, const span *steps, size_t count, sha256_hex *out,
                                  parka_error *err) {
    sha256_digest digest;
    TRY(hmac_sha256(span_of_text(secret), steps[0], &digest, err));
    for (size_t i = 1; i < count; i++)
        TRY(hmac_sha256((span){digest.bytes, sizeof digest.bytes}, steps[i], &digest, err));
    *out = sha256_format(digest);
    return PARKA_OK;
}

parka_status sigv4_sign(arena *a, const aws_keys *keys, const sigv4_request *request, http_pairs *headers,
                        parka_error *err) {
    struct tm parts;
    char *stamp;
    TRY(ARENA_NEW(a, stamp, sizeof "20130524T000000Z", err));
    (void)strftime(stamp, sizeof "20130524T000000Z", "%Y%m%dT%H%M%SZ",
                   gmtime_r(&(time_t){request->now_ms / 1000}, &parts));

    http_add(headers, "host", request->host);
    http_add(headers, "x-amz-date", stamp);
    http_add(headers, "x-amz-security-token", keys->token);
    sort_items(headers->at, headers->count, sizeof *headers->at, text_order);

    buf names = {.mem = a->mem}, canonical = names;
    for (size_t i = 0; i < headers->count; i++) buf_printf(&names, "%s%s", i ? ";" : "", headers->at[i].key);
    put_canonical(&canonical, request, headers, buf_text(&names));

    const char *secret = arena_printf(a, "AWS4%s", keys->secret), *authorization = NULL;
    const char *scope = arena_printf(a, "%.8s/%s/%s/aws4_request", stamp, request->region, request->service);
    sha256_hex hash = sha256_format(sha256_of(buf_span(&canonical)));
    const char *string_to_sign = scope ? arena_printf(a, ALGORITHM "\n%s\n%s\n%s", stamp, scope, hash.text) : NULL;

    parka_status rc = PARKA_OK;
    if (secret && string_to_sign && !names.failed && !canonical.failed) {
        const span steps[] = {{(const uint8_t *)stamp, DATE_SIZE},
                              span_of_text(request->region),
                              span_of_text(request->service),
                              span_of_text("aws4_request"),
                              span_of_text(string_to_sign)};
        sha256_hex signature;
        rc = sign_in_steps(secret, steps, COUNT_OF(steps), &signature, err);
        if (!rc)
            authorization = arena_printf(a, ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s", keys->id,
                                         scope, buf_text(&names), signature.text);
    }

    buf_clear(&names);
    buf_clear(&canonical);
    http_add(headers, "authorization", authorization);
    return rc || authorization ? rc : err_memory(err);
}

void sigv4_redact(const aws_keys *keys, parka_error *err) {
    const char *secrets[] = {keys->secret, keys->token};
    for (size_t i = 0; err && i < COUNT_OF(secrets); i++) {
        if (!secrets[i] || !*secrets[i]) continue;
        size_t size = strlen(secrets[i]);
        for (char *at = err->message; (at = memmem(at, strlen(at), secrets[i], MIN(size, SECRET_PREFIX_SIZE)));) {
            for (size_t j = 0; j < size && *at == secrets[i][j]; j++) *at++ = '*';
        }
    }
}
