#include "net/hmac.h"

#include <openssl/hmac.h>
#include <pthread.h>

#include "util/library.h"

typedef struct {
    __typeof__(HMAC) *hmac;
    __typeof__(EVP_sha256) *sha256;
} crypto_functions;

static crypto_functions crypto;
static bool is_loaded;

static void load(void) {
    static const library_symbol symbols[] = {{"HMAC", offsetof(crypto_functions, hmac)},
                                             {"EVP_sha256", offsetof(crypto_functions, sha256)}};
    static const char *const files[] = {"libcrypto.so.3", "libcrypto.so.1.1", NULL};
    is_loaded = library_load(files, symbols, COUNT_OF(symbols), &crypto);
}

parka_status hmac_sha256(span key, span message, sha256_digest *out, parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!is_loaded)
        return err_set(err, PARKA_UNSUPPORTED, "S3 needs libcrypto.so.3, which cannot be loaded; install libssl3");

    sha256_digest digest;
    if (!crypto.hmac(crypto.sha256(), key.at, (int)key.size, message.at, message.size, digest.bytes, NULL))
        return err_set(err, PARKA_IO, "libcrypto could not compute an HMAC");
    *out = digest;
    return PARKA_OK;
}
