/* A plain TCP connection in which no call waits for ever. libcurl resolves the name and connects. Not thread-safe. */
#pragma once

#include "util/text.h"

/* Start as {0}. */
typedef struct {
    void *handle;
    int socket;
    int64_t timeout_ms, deadline_ms;
} tcp_connection;

/* `host` has its port. `timeout_ms` limits connecting, and later each request together with its answer. */
parka_status tcp_connect(const char *host, int64_t timeout_ms, tcp_connection *out, parka_error *err);
/* Sends all of a request, and starts the time for its answer. */
parka_status tcp_send(tcp_connection *connection, span request, parka_error *err);
/* Appends at least one byte to `out`. The end of the stream is PARKA_IO. */
parka_status tcp_receive(tcp_connection *connection, buf *out, parka_error *err);
void tcp_close(tcp_connection *connection);
