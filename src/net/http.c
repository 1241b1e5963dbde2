#include "net/http.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "net/libcurl.h"
#include "os/os.h"
#include "util/clock.h"

#define MOST_IDLE 64
#define BUFFER_BYTES (256L << 10)
#define MOST_RESERVED_BYTES                                                                                            \
    ((uint64_t)256 << 20) /* The most that we allocate only because a Content-Length says so.                          \
                           */

/* The libcurl handles that no request is using. Each keeps its own connections open. */
static struct {
    pthread_mutex_t lock;
    size_t count;
    size_t inherited; /* The first so many handles are the parent process's. */
    bool survives_fork;
    CURL *at[MOST_IDLE];
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_idle(void) { pthread_mutex_lock(&idle.lock); }
static void unlock_idle(void) { pthread_mutex_unlock(&idle.lock); }

/* A forked child may neither use nor close its parent's connections. */
static void disown_idle(void) {
    idle.inherited = idle.count;
    unlock_idle();
}

static void watch_forks(void) { idle.survives_fork = !pthread_atfork(lock_idle, unlock_idle, disown_idle); }

static parka_status take_handle(CURL **out, parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(libcurl_load(err));
    pthread_once(&once, watch_forks);
    if (!idle.survives_fork) return err_memory(err);

    lock_idle();
    *out = idle.count > idle.inherited ? idle.at[--idle.count] : NULL;
    unlock_idle();
    return *out || (*out = libcurl.easy_init()) ? PARKA_OK : err_memory(err);
}

static void return_handle(CURL *handle) {
    libcurl.easy_reset(handle);
    lock_idle();
    bool kept = idle.count < MOST_IDLE;
    if (kept) idle.at[idle.count++] = handle;
    unlock_idle();
    if (!kept) libcurl.easy_cleanup(handle);
}

void http_add(http_pairs *pairs, const char *name, const char *value) {
    assert(pairs->count < HTTP_MOST_PAIRS);
    if (value) pairs->at[pairs->count++] = (parka_option){name, value};
}

void http_reply_clear(http_reply *reply) {
    buf_clear(&reply->headers);
    buf_clear(&reply->body);
}

/* `reply->headers` holds the header lines one after the other, each ended by a NUL. */
const char *http_header(const http_reply *reply, const char *name) {
    size_t size = strlen(name);
    for (size_t at = 0; at < reply->headers.size;) {
        const char *line = (const char *)reply->headers.data + at;
        if (!strncasecmp(line, name, size) && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
        at += strlen(line) + 1;
    }
    return NULL;
}

/* What libcurl's callbacks share during one request. */
typedef struct {
    const http_request *request;
    http_reply *reply;
    uint64_t body_offset;
    int64_t stall_ms;
    int64_t moved_ms; /* When `moved_bytes` last changed. */
    curl_off_t moved_bytes;
    parka_status failure; /* Of reading the request's body. */
    parka_error *err;
    char reason[CURL_ERROR_SIZE];
} exchange;

static size_t on_header(const char *line, size_t item_size, size_t count, void *self) {
    buf *headers = &((exchange *)self)->reply->headers;
    size_t size = item_size * count;
    if (size > 5 && !memcmp(line, "HTTP/", 5))
        headers->size = 0; /* A new status line: the headers so far were a proxy's. */

    while (size && (uint8_t)line[size - 1] <= ' ') size--;
    char *into = buf_extend(headers, size + 1);
    if (!into) return 0;
    memcpy(into, line, size);
    into[size] = 0;
    return item_size * count;
}

static size_t on_body(const char *bytes, size_t item_size, size_t count, void *self) {
    http_reply *reply = ((exchange *)self)->reply;
    const char *length = reply->body.size ? NULL : http_header(reply, "content-length");
    if (length) buf_reserve(&reply->body, MIN(strtoull(length, NULL, 10), MOST_RESERVED_BYTES));
    buf_put(&reply->body, bytes, item_size * count);
    return reply->body.failed ? 0 : item_size * count;
}

static size_t on_send(char *into, size_t item_size, size_t count, void *self) {
    exchange *transfer = self;
    io_input *body = transfer->request->body;
    size_t size = body ? (size_t)MIN(item_size * count, body->size - transfer->body_offset) : 0;
    if (size && (transfer->failure = io_read(body, transfer->body_offset, into, size, transfer->err)))
        return CURL_READFUNC_ABORT;
    transfer->body_offset += size;
    return size;
}

static int on_rewind(void *self, curl_off_t offset, int origin) {
    ((exchange *)self)->body_offset = (uint64_t)offset;
    ((exchange *)self)->reply->sent = true;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

/* A result other than 0 makes libcurl abort the request. */
static int on_progress(void *self, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    (void)to_get, (void)to_send;
    exchange *transfer = self;
    int64_t now_ms = clock_steady_ms();

    if (got + sent != transfer->moved_bytes) transfer->moved_ms = now_ms;
    transfer->moved_bytes = got + sent;
    return now_ms - transfer->moved_ms > transfer->stall_ms;
}

static bool add_line(struct curl_slist **list, const char *line) {
    struct curl_slist *longer = libcurl.slist_append(*list, line);
    if (longer) *list = longer;
    return longer;
}

static parka_status list_headers(const http_request *request, mem_pool *mem, struct curl_slist **out,
                                 parka_error *err) {
    buf line = {.mem = mem};
    parka_status rc = add_line(out, "Expect:") ? PARKA_OK : err_memory(err);

    for (const parka_option *header = request->headers.at; !rc && header < request->headers.at + request->headers.count;
         header++) {
        line.size = 0;
        buf_printf(&line, "%s: %s", header->key, header->value);
        if (strpbrk(header->value, "\r\n"))
            rc = err_set(err, PARKA_BAD_INPUT, "the value for %s holds a line break", header->key);
        else if (!add_line(out, buf_text(&line)) || line.failed) rc = err_memory(err);
    }

    buf_clear(&line);
    return rc;
}

#define SET(option, value) (code = code ? code : libcurl.easy_setopt(handle, CURLOPT_##option, value))

static CURLcode configure(CURL *handle, const http_settings *settings, exchange *transfer, struct curl_slist *headers) {
    const http_request *request = transfer->request;
    CURLcode code = CURLE_OK;
    SET(URL, request->url);
    SET(PATH_AS_IS, 1L);
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(HTTPHEADER, headers);
    SET(USERAGENT, "parka/" PARKA_VERSION);
    SET(NOSIGNAL, 1L);
    SET(TCP_KEEPALIVE, 1L);
    SET(BUFFERSIZE, BUFFER_BYTES);
    SET(CONNECTTIMEOUT_MS, (long)settings->connect_ms);
    SET(TIMEOUT_MS, (long)settings->total_ms);
    SET(FRESH_CONNECT, (long)request->at_most_once);
    SET(ERRORBUFFER, transfer->reason);
    if (settings->ca_file) SET(CAINFO, settings->ca_file);
    if (settings->proxy) SET(PROXY, settings->proxy);

    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, transfer);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, transfer);
    SET(XFERINFOFUNCTION, on_progress);
    SET(XFERINFODATA, transfer);
    SET(NOPROGRESS, 0L);

    bool has_body = request->method[0] == 'P'; /* PUT or POST. */
    if (has_body) {
        SET(UPLOAD, 1L);
        SET(INFILESIZE_LARGE, (curl_off_t)(request->body ? request->body->size : 0));
        SET(READFUNCTION, on_send);
        SET(READDATA, transfer);
        SET(SEEKFUNCTION, on_rewind);
        SET(SEEKDATA, transfer);
    }

    SET(NOBODY, (long)!strcmp(request->method, "HEAD"));
    SET(CUSTOMREQUEST, request->method);
    return code;
}

/* A TLS library may write to a closed socket, and SIGPIPE must not end our caller. */
static CURLcode perform(CURL *handle) {
    sigset_t pipe_signal, before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);

    CURLcode code = libcurl.easy_perform(handle);
    os_discard_signal(&pipe_signal);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static bool is_transient(CURLcode code) {
    switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_FAIL_REWIND: return true;
    default: return false;
    }
}

/* Turns libcurl's result into a status, and fills in what the reply says about retrying. */
static parka_status classify_result(CURL *handle, const exchange *transfer, CURLcode code, parka_error *err) {
    http_reply *reply = transfer->reply;
    long status = 0, request_bytes = 0;
    libcurl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    libcurl.easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &request_bytes);
    reply->sent |= request_bytes > 0 || !code;

    if (transfer->failure) return transfer->failure;
    if (reply->headers.failed || reply->body.failed || code == CURLE_OUT_OF_MEMORY) return err_memory(err);
    if (!code) {
        reply->status = (int)status;
        return PARKA_OK;
    }

    reply->transient = is_transient(code);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return err_set(err, PARKA_IO, "the server was silent for %lld ms", (long long)transfer->stall_ms);
    /* The long reason may quote a proxy's address, with its password. */
    return err_set(err, PARKA_IO, "%s",
                   *transfer->reason && !strchr(transfer->reason, '@') ? transfer->reason
                                                                       : libcurl.easy_strerror(code));
}

parka_status http_send(const http_settings *settings, const http_request *request, http_reply *reply,
                       parka_error *err) {
    exchange transfer = {
        .request = request, .reply = reply, .stall_ms = settings->stall_ms, .moved_ms = clock_steady_ms(), .err = err};
    struct curl_slist *headers = NULL;
    CURL *handle;

    reply->headers.size = reply->body.size = 0;
    reply->status = 0;
    reply->transient = reply->sent = false;

    TRY(take_handle(&handle, err));
    parka_status rc = list_headers(request, reply->body.mem, &headers, err);
    if (!rc) {
        CURLcode code = configure(handle, settings, &transfer, headers);
        rc = classify_result(handle, &transfer, code ? code : perform(handle), err);
    }

    return_handle(handle);
    libcurl.slist_free_all(headers);
    return rc;
}

int64_t http_parse_time(const char *text) {
    time_t seconds = text && !libcurl_load(NULL) ? libcurl.getdate(text, NULL) : -1;
    return seconds < 0 ? 0 : (int64_t)seconds * 1000;
}
