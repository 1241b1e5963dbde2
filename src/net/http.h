/* An HTTP client that sends one request and reads its whole reply into memory. It uses libcurl, which is loaded on
 * first use. Idle connections are kept for the next request of any thread. Every function is thread-safe. */
#pragma once

#include "util/io.h"
#include "util/text.h"

#define HTTP_MOST_PAIRS 16

/* A request's headers, with names in lower case, or the parameters of a query. The texts are borrowed. */
typedef struct {
    size_t count;
    parka_option at[HTTP_MOST_PAIRS];
} http_pairs;

/* Adds nothing for a NULL value. */
void http_add(http_pairs *pairs, const char *name, const char *value);

typedef struct {
    const char *ca_file; /* NULL trusts the system's authorities. */
    const char *proxy;   /* NULL obeys variables such as https_proxy, and "" uses no proxy. */
    int64_t connect_ms;
    int64_t stall_ms; /* The request fails if no byte moves for this long. */
    int64_t total_ms; /* How long the whole exchange may take; 0 for no limit. */
} http_settings;

typedef struct {
    const char *method, *url;
    http_pairs headers;
    io_input *body; /* Or NULL. */
    /* libcurl silently sends a request again if a reused connection dies under it. This flag prevents that by opening a
     * new connection. */
    bool at_most_once;
} http_request;

/* Start with http_reply_new. One reply can be used for several requests in turn. */
typedef struct {
    int status; /* 0 if no whole answer came. */
    buf headers, body;
    bool transient; /* Another try may get an answer. */
    bool sent;      /* The server may have seen the request. */
} http_reply;

static inline http_reply http_reply_new(mem_pool *mem) { return (http_reply){.headers.mem = mem, .body.mem = mem}; }
void http_reply_clear(http_reply *reply);
/* The value of a header, or NULL if there is none. Borrowed until the reply changes. */
const char *http_header(const http_reply *reply, const char *name);

/* Gives PARKA_OK if a whole answer came, whatever its status, and otherwise PARKA_IO. Redirects are not followed. */
parka_status http_send(const http_settings *settings, const http_request *request, http_reply *reply, parka_error *err);

/* Milliseconds since 1970 from a header's date, such as "Fri, 24 May 2013 00:00:00 GMT". 0 for NULL or other text. */
int64_t http_parse_time(const char *text);

/* Whether the status says to try again later. */
static inline bool http_is_busy(int status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}
