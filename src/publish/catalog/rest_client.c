#include "publish/catalog/rest_client.h"

#include <strings.h>

#include "util/message/secret.h"

#define HOW_TO_LOG_IN "set PARKA_REST_URI to the catalog's URI, and PARKA_REST_TOKEN or PARKA_REST_CREDENTIAL"

static parka_status describe_failure(const rest_client *client, int status, const json_t *answer, parka_error *err) {
    /* The catalog's errors are objects, and those of OAuth are strings. */
    const char *message =
        text_or(member_text(json_object_get(answer, "error"), "message"), member_text(answer, "error"));
    bool may_pass = status == 409 || status == 429 || status == 503;
    parka_status rc = status == 404 ? PARKA_NOT_FOUND : may_pass ? PARKA_CONFLICT : PARKA_IO;
    if (status == 401 && !client->token && !client->client_secret)
        return err_set(err, rc, "HTTP status 401: " HOW_TO_LOG_IN);

    /* Secrets are masked before the message is cut to size, which could leave a part of one. */
    char *shown = arena_strdup(client->a, text_or(message, ""));
    if (!shown) return err_memory(err);
    if (client->token) secret_mask_quoted(shown, client->token);
    if (client->client_secret) secret_mask_quoted(shown, client->client_secret);
    return err_set(err, rc, "HTTP status %d%s%s", status, *shown ? ": " : "", shown);
}

static parka_status exchange(const rest_client *client, http_request request, span body, json_t **out,
                             parka_error *err) {
    if (!request.url) return err_memory(err);
    if (body.size) TRY(io_open_span(client->a->mem, body, &request.body, err));
    http_reply reply = http_reply_new(client->a->mem);
    parka_status rc = http_send(&client->http, &request, &reply, err);
    json_t *answer = rc ? NULL : json_of_bytes(buf_span(&reply.body));
    if (!rc && reply.status / 100 != 2) rc = describe_failure(client, reply.status, answer, err);
    if (!rc && out && !json_is_object(answer))
        rc = err_set(err, PARKA_CORRUPT, "the reply is not that of an Iceberg REST catalog");
    if (!rc && out) *out = json_incref(answer);

    json_decref(answer);
    http_reply_clear(&reply);
    io_close(request.body);
    return rc;
}

parka_status rest_call(const rest_client *client, const char *method, const char *path, json_t *body, json_t **out,
                       parka_error *err) {
    http_request request = {.method = method,
                            .url = path ? arena_printf(client->a, "%s/%s", client->base, path) : NULL};
    const char *authorization = client->token ? arena_printf(client->a, "Bearer %s", client->token) : NULL;
    http_add(&request.headers, "authorization", authorization);
    http_add(&request.headers, "content-type", "application/json");

    buf text = {.mem = client->a->mem};
    parka_status rc = text_equal(method, "POST") ? json_print_new(body, &text, err) : PARKA_OK;
    if (!rc && client->token && !authorization) rc = err_memory(err);
    if (!rc) rc = exchange(client, request, buf_span(&text), out, err);
    buf_clear(&text);
    return rc;
}

/* OAuth's flow for client credentials. `credential` is "ID:SECRET", or a secret alone. */
static parka_status fetch_token(rest_client *client, const char *credential, parka_error *err) {
    arena *a = client->a;
    const char *colon = strchr(credential, ':'), *server = catalog_variable("PARKA_REST_OAUTH_URI");
    const char *id = colon ? arena_strndup(a, credential, (size_t)(colon - credential)) : NULL;
    client->client_secret = colon ? colon + 1 : credential;
    if (server) TRY(url_parse_address(a, server, "PARKA_REST_OAUTH_URI", &(url_address){0}, err));

    http_pairs form = {1, {{"grant_type", "client_credentials"}}};
    http_add(&form, "client_id", id);
    http_add(&form, "client_secret", client->client_secret);
    http_add(&form, "scope", text_or(catalog_variable("PARKA_REST_SCOPE"), "catalog"));
    const char *body = url_encode_query(a, form);
    if (!body || (colon && !id)) return err_memory(err);

    http_request request = {.method = "POST",
                            .url = server ? server : arena_printf(a, "%s/oauth/tokens", client->base)};
    http_add(&request.headers, "content-type", "application/x-www-form-urlencoded");
    json_t *answer = NULL;
    parka_status rc = exchange(client, request, span_of_text(body), &answer, err);
    const char *token = member_text(answer, "access_token");
    if (!rc && !token) rc = err_set(err, PARKA_CORRUPT, "the reply has no token");
    if (!rc && !(client->token = arena_strdup(a, token))) rc = err_memory(err);
    json_decref(answer);
    return rc ? err_wrap(err, rc == PARKA_NOT_FOUND ? PARKA_IO : rc, "logging in") : PARKA_OK;
}

static parka_status log_in(rest_client *client, const url_address *catalog, parka_error *err) {
    const char *trusted_uri = catalog_variable("PARKA_REST_URI"),
               *credential = catalog_variable("PARKA_REST_CREDENTIAL");
    if (!trusted_uri) return PARKA_OK;
    url_address trusted;
    const char *without_query = arena_strndup(client->a, trusted_uri, strcspn(trusted_uri, "?"));
    if (!without_query) return err_memory(err);
    TRY(url_parse_address(client->a, without_query, "PARKA_REST_URI", &trusted, err));
    if (trusted.secure != catalog->secure || strcasecmp(trusted.host, catalog->host) != 0 ||
        !text_equal(trusted.path, catalog->path))
        return PARKA_OK;

    client->token = catalog_variable("PARKA_REST_TOKEN");
    return !client->token && credential ? fetch_token(client, credential, err) : PARKA_OK;
}

/* A prefix is part of a path as it stands, and may have escapes and slashes. */
static parka_status take_prefix(rest_client *client, const json_t *config, parka_error *err) {
    const char *prefix = text_or(member_text(json_object_get(config, "overrides"), "prefix"),
                                 member_text(json_object_get(config, "defaults"), "prefix"));
    if (!prefix || !*prefix) return PARKA_OK;
    client->base = arena_printf(client->a, "%s/%s", client->base, prefix);
    return client->base ? PARKA_OK : err_memory(err);
}

parka_status rest_open(arena *a, const catalog_address *address, rest_client *out, parka_error *err) {
    const url_address *url = &address->url;
    int64_t timeout_ms = address->timeout_ms;
    *out = (rest_client){.a = a,
                         .http = {.ca_file = catalog_variable("SSL_CERT_FILE"),
                                  .connect_ms = timeout_ms,
                                  .stall_ms = timeout_ms,
                                  .total_ms = timeout_ms},
                         .base = arena_printf(a, "http%s://%s%s/v1", url->secure ? "s" : "", url->host, url->path)};
    if (!out->base) return err_memory(err);
    TRY(log_in(out, url, err));

    json_t *config = NULL;
    const char *path = address->warehouse ? arena_printf(a, "config?warehouse=%s", address->warehouse) : "config";
    parka_status rc = rest_call(out, "GET", path, NULL, &config, err);
    if (!rc) rc = take_prefix(out, config, err);
    json_decref(config);
    return rc == PARKA_NOT_FOUND ? err_wrap(err, PARKA_IO, "there is no such catalog or warehouse") : rc;
}
