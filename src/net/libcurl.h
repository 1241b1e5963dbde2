/* The functions of libcurl that parka calls. The library is loaded on first use, since it brings some thirty others
 * with it. Thread-safe. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "util/error.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(X)                                                                                           \
    X(global_init) X(free) X(getdate) X(slist_append) X(slist_free_all)                                                \
    X(easy_init) X(easy_reset) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror)         \
    X(easy_unescape) X(url) X(url_set) X(url_get) X(url_cleanup)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
} libcurl_functions;

/* Usable once libcurl_load has succeeded. */
extern libcurl_functions libcurl;

parka_status libcurl_load(parka_error *err);
