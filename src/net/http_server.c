#include "net/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "util/library.h"
#include "util/text.h"

enum { MOST_CONNECTIONS = 64, IDLE_SECONDS = 10, HOST_SIZE = 256, PORT_SIZE = 6 };

/* clang-format off */
#define MICROHTTPD_FUNCTIONS(X)                                                                                        \
    X(start_daemon) X(stop_daemon) X(create_response_from_buffer) X(add_response_header) X(queue_response)             \
    X(destroy_response)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MICROHTTPD_FUNCTIONS(DECLARE)
} microhttpd_functions;

static microhttpd_functions microhttpd;
static bool is_loaded;

struct http_server {
    mem_pool *mem;
    http_page_fn *answer;
    void *context;
    struct MHD_Daemon *daemon;
    pid_t owner;
    char address[HOST_SIZE + PORT_SIZE + sizeof "[]:"];
};

static void load(void) {
#define SYMBOL(name) {"MHD_" #name, offsetof(microhttpd_functions, name)},
    static const library_symbol symbols[] = {MICROHTTPD_FUNCTIONS(SYMBOL)};
    static const char *const files[] = {"libmicrohttpd.so.12", NULL};
    is_loaded = library_load(files, symbols, COUNT_OF(symbols), &microhttpd);
}

static enum MHD_Result
on_request(void *self, struct MHD_Connection *connection, const char *path, const char *method, const char *version,
           const char *upload, size_t *upload_size, /* NOLINT(readability-non-const-parameter): the library's type. */
           void **request) {
    (void)version, (void)upload, (void)upload_size, (void)request;
    http_server *server = self;
    http_page page = {MHD_HTTP_NOT_FOUND, "text/plain; charset=utf-8", .body.mem = server->mem};
    if (!strcmp(method, "GET") || !strcmp(method, "HEAD")) server->answer(server->context, path, &page);
    else page.status = MHD_HTTP_METHOD_NOT_ALLOWED;

    struct MHD_Response *response =
        page.body.failed
            ? NULL
            : microhttpd.create_response_from_buffer(page.body.size, page.body.data, MHD_RESPMEM_MUST_COPY);
    buf_clear(&page.body);
    if (!response) return MHD_NO;

    bool is_queued = microhttpd.add_response_header(response, "Content-Type", page.content_type) &&
                     microhttpd.add_response_header(response, "X-Content-Type-Options", "nosniff") &&
                     microhttpd.add_response_header(response, "Allow", "GET, HEAD") &&
                     microhttpd.queue_response(connection, (unsigned)page.status, response);
    microhttpd.destroy_response(response);
    return is_queued ? MHD_YES : MHD_NO;
}

static parka_status resolve(const char *address, struct addrinfo **out, parka_error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
    int host_size = colon ? (int)MIN(colon - address, HOST_SIZE) : 0;
    bool is_bracketed = host_size > 2 && address[0] == '[' && colon[-1] == ']';
    bool has_port = *port && !port[text_digits(port)] && strtol(port, NULL, 10) <= UINT16_MAX;
    if (!has_port || !host_size || host_size == HOST_SIZE || strpbrk(address, "/@"))
        return err_set(err, PARKA_BAD_INPUT,
                       "the address must be HOST:PORT, such as 127.0.0.1:9464, or 0.0.0.0:9464 for every interface");

    char host[HOST_SIZE];
    (void)snprintf(host, sizeof host, "%.*s", host_size - 2 * is_bracketed, address + is_bracketed);
    int code = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, out);
    return code ? err_set(err, PARKA_BAD_INPUT, "cannot find the host %s: %s", host, gai_strerror(code)) : PARKA_OK;
}

static bool name_socket(int fd, http_server *server) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[HOST_SIZE], port[PORT_SIZE];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return false;

    (void)snprintf(server->address, sizeof server->address, bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                   port);
    return true;
}

/* The socket is ours to make, since the library does not say why it could not listen. */
static parka_status listen_at(const char *address, http_server *server, int *out_fd, parka_error *err) {
    struct addrinfo *found;
    TRY(resolve(address, &found, err));

    /* A name may stand for an address of each family, and a container often has no IPv6. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next) chosen = chosen->ai_next;

    int fd = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                   !bind(fd, chosen->ai_addr, chosen->ai_addrlen) && !listen(fd, MOST_CONNECTIONS) &&
                   name_socket(fd, server);
    parka_status rc = listens ? PARKA_OK : err_system(err, "listen on", address);
    if (rc && fd >= 0) close(fd);
    freeaddrinfo(found);
    *out_fd = fd;
    return rc;
}

/* Takes over `fd`. The library's thread starts with every signal blocked, since signals are for the program's own. */
static parka_status start_daemon(http_server *server, int fd, parka_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->daemon =
        microhttpd.start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
                                MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                                MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server->daemon ? PARKA_OK : err_set(err, PARKA_IO, "libmicrohttpd could not start its server");
}

parka_status http_server_start(mem_pool *mem, const char *address, http_page_fn *answer, void *context,
                               http_server **out, parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!is_loaded)
        return err_set(err, PARKA_UNSUPPORTED,
                       "the server needs libmicrohttpd.so.12, which cannot be loaded; install libmicrohttpd12");

    http_server *server;
    int fd;
    TRY(MEM_NEW(mem, server, 1, err));
    *server = (http_server){mem, answer, context, .owner = getpid()};
    parka_status rc = listen_at(address, server, &fd, err);
    if (!rc) rc = start_daemon(server, fd, err);
    if (rc) mem_free(server);
    else *out = server;
    return rc;
}

void http_server_stop(http_server *server) {
    /* A forked child has no such thread to wait for, and must not shut its parent's socket. */
    if (server && server->owner == getpid()) microhttpd.stop_daemon(server->daemon);
    mem_free(server);
}

const char *http_server_address(const http_server *server) { return server->address; }
