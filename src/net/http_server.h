/* A small HTTP server for pages of plain text. It uses libmicrohttpd, which is loaded on first use, and answers on one
 * thread of its own. */
#pragma once

#include "util/buf.h"

typedef struct http_server http_server;

typedef struct {
    int status;
    const char *content_type;
    buf body;
} http_page;

/* Answers a GET or HEAD of `path`. `out` starts as an empty 404 of plain text. */
typedef void http_page_fn(void *context, const char *path, http_page *out);

/* `address` is HOST:PORT, with an IPv6 address in brackets. Port 0 takes a free one. */
parka_status http_server_start(mem_pool *mem, const char *address, http_page_fn *answer, void *context,
                               http_server **out, parka_error *err);
/* Waits for an answer that is being made. Accepts NULL. */
void http_server_stop(http_server *server);
/* In numbers, with the port that it got. */
const char *http_server_address(const http_server *server);
