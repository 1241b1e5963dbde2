#include "net/tcp.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "net/libcurl.h"
#include "util/clock.h"

#define RECEIVE_BYTES ((size_t)64 << 10)
#define URL_SIZE 320 /* A host's name has at most 253 bytes. */

#define SET(option, value) (code = code ? code : libcurl.easy_setopt(handle, CURLOPT_##option, value))

parka_status tcp_connect(const char *host, int64_t timeout_ms, tcp_connection *out, parka_error *err) {
    char url[URL_SIZE];
    if (snprintf(url, sizeof url, "http://%s", host) >= URL_SIZE)
        return err_set(err, PARKA_BAD_INPUT, "the host's name is too long");
    TRY(libcurl_load(err));
    CURL *handle = libcurl.easy_init();
    if (!handle) return err_memory(err);

    CURLcode code = CURLE_OK;
    curl_socket_t connected = CURL_SOCKET_BAD;
    SET(URL, url); /* libcurl needs a scheme, but sends nothing. */
    SET(CONNECT_ONLY, 1L);
    SET(PROXY, "");
    SET(NOSIGNAL, 1L);
    SET(CONNECTTIMEOUT_MS, (long)timeout_ms);
    if (!code) code = libcurl.easy_perform(handle);
    if (!code) code = libcurl.easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &connected);
    if (code) {
        libcurl.easy_cleanup(handle);
        return code == CURLE_OUT_OF_MEMORY ? err_memory(err)
                                           : err_set(err, PARKA_IO, "%s", libcurl.easy_strerror(code));
    }
    *out = (tcp_connection){.handle = handle, .socket = connected, .timeout_ms = timeout_ms};
    return PARKA_OK;
}

static parka_status wait_until_ready(const tcp_connection *connection, short event, parka_error *err) {
    for (int64_t left_ms; (left_ms = connection->deadline_ms - clock_steady_ms()) > 0;) {
        int ready = poll(&(struct pollfd){.fd = connection->socket, .events = event}, 1, (int)left_ms);
        if (ready > 0) return PARKA_OK;
        if (ready < 0 && errno != EINTR) return err_system(err, "wait for", "the server");
    }

    /* Closing now discards what the system has yet to send, so that a request we gave up on cannot arrive later. */
    (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    return err_set(err, PARKA_IO, "the server did not answer within %lld ms", (long long)connection->timeout_ms);
}

static bool may_try_again(void) { return errno == EINTR || errno == EAGAIN; }

parka_status tcp_send(tcp_connection *connection, span request, parka_error *err) {
    connection->deadline_ms = clock_steady_ms() + connection->timeout_ms;
    for (size_t done = 0; done < request.size;) {
        TRY(wait_until_ready(connection, POLLOUT, err));
        ssize_t sent = send(connection->socket, request.at + done, request.size - done, MSG_NOSIGNAL);
        if (sent >= 0) done += (size_t)sent;
        else if (!may_try_again()) return err_system(err, "send to", "the server");
    }
    return PARKA_OK;
}

parka_status tcp_receive(tcp_connection *connection, buf *out, parka_error *err) {
    if (!buf_reserve(out, RECEIVE_BYTES)) return err_memory(err);
    for (;;) {
        TRY(wait_until_ready(connection, POLLIN, err));
        ssize_t received = recv(connection->socket, out->data + out->size, RECEIVE_BYTES, 0);
        if (received > 0) {
            out->size += (size_t)received;
            return PARKA_OK;
        }
        if (!received) return err_set(err, PARKA_IO, "the server closed the connection");
        if (!may_try_again()) return err_system(err, "receive from", "the server");
    }
}

void tcp_close(tcp_connection *connection) {
    if (connection->handle) libcurl.easy_cleanup(connection->handle);
    *connection = (tcp_connection){0};
}
