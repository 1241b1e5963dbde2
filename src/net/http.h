/* One HTTP exchange, by libcurl, which is loaded on first use. The process keeps its idle connections. Thread-safe. */
#pragma once

#include "util/io.h"
#include "util/text.h"

#define HTTP_MOST_PAIRS 16

/* Headers, with names in lower case, or the parts of a query. The texts are borrowed. */
typedef struct {
    size_t count;
    parka_option at[HTTP_MOST_PAIRS];
} http_pairs;

/* Adds nothing for a NULL value. */
void http_add(http_pairs *pairs, const char *name, const char *value);

typedef struct {
    const char *ca_file; /* NULL trusts the system's authorities. */
    const char *proxy;   /* NULL goes by the usual variables, and "" uses none. */
    int64_t connect_ms;
    int64_t stall_ms; /* How long no byte may move. */
} http_settings;

typedef struct {
    const char *method, *url;
    http_pairs headers;
    io_input *body; /* Or NULL. */
    /* libcurl silently sends a request again if an old connection dies under it. This takes a new one. */
    bool at_most_once;
} http_request;

/* Start as http_reply_new gives it. It can be used for several exchanges. */
typedef struct {
    int status; /* 0 if no whole answer came. */
    buf headers, body;
    bool transient; /* Another try may get an answer. */
    bool sent;      /* The server may have seen the request. */
} http_reply;

static inline http_reply http_reply_new(mem_pool *mem) { return (http_reply){.headers.mem = mem, .body.mem = mem}; }
void http_reply_clear(http_reply *reply);
/* NULL if there is none. Borrowed until the reply changes. */
const char *http_header(const http_reply *reply, const char *name);

/* PARKA_OK for a whole answer of any status, and PARKA_IO for none. Redirects are not followed. */
parka_status http_send(const http_settings *settings, const http_request *request, http_reply *reply, parka_error *err);

/* Milliseconds since 1970 from a header's date, such as "Fri, 24 May 2013 00:00:00 GMT". 0 for NULL or other text. */
int64_t http_parse_time(const char *text);

/* Whether the status says to try again later. */
static inline bool http_is_busy(int status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}
