#include "net/libcurl.h"

#include <pthread.h>

#include "util/cursor.h"
#include "util/library.h"

libcurl_functions libcurl;
static bool is_loaded;

static void load(void) {
#define SYMBOL(name) {"curl_" #name, offsetof(libcurl_functions, name)},
    static const library_symbol symbols[] = {LIBCURL_FUNCTIONS(SYMBOL)};
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
    is_loaded = library_load(files, symbols, COUNT_OF(symbols), &libcurl) && !libcurl.global_init(CURL_GLOBAL_DEFAULT);
}

parka_status libcurl_load(parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (is_loaded) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "HTTP needs libcurl.so.4, which cannot be loaded; install libcurl4");
}
