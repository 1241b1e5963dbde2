/* Signs a request with AWS Signature Version 4, which goes into its headers. */
#pragma once

#include "net/http.h"

typedef struct {
    const char *id, *secret;
    const char *token;  /* Or NULL. */
    int64_t expires_ms; /* 0 for never. */
} aws_keys;

typedef struct {
    const char *region, *service;
    int64_t now_ms;
    const char *method, *host;
    const char *path, *query; /* Encoded, just as they are sent. */
    const char *payload_hash;
} sigv4_request;

/* Signs all of `headers`, and adds the host, the date, the token and the authorization to them. */
parka_status sigv4_sign(arena *a, const aws_keys *keys, const sigv4_request *request, http_pairs *headers,
                        parka_error *err);

/* Replaces the secret and the token by asterisks in an error's message, which may quote what a server sent. */
void sigv4_redact(const aws_keys *keys, parka_error *err);
