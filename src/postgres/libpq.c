#include "postgres/libpq.h"

#include <pthread.h>

#include "util/library.h"

libpq_functions libpq;
static bool is_loaded;

static void load(void) {
#define SYMBOL(name) {"PQ" #name, offsetof(libpq_functions, name)},
    static const library_symbol symbols[] = {LIBPQ_FUNCTIONS(SYMBOL)};
    static const char *const files[] = {"libpq.so.5", NULL};
    is_loaded = library_load(files, symbols, COUNT_OF(symbols), &libpq);
}

parka_status libpq_load(parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (is_loaded) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "PostgreSQL needs libpq.so.5, which cannot be loaded; install libpq5");
}
