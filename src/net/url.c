#include "net/url.h"

#include <ctype.h>

#include "net/libcurl.h"

static void put_encoded(buf *out, const char *text, const char *kept) {
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if ((byte < 0x80 && isalnum(byte)) || strchr(kept, byte)) buf_put_byte(out, byte);
        else buf_printf(out, "%%%02X", byte);
    }
}

static const char *adopt_text(arena *a, buf *text) {
    buf_put_byte(text, 0);
    return arena_adopt(a, text);
}

const char *url_encode_path(arena *a, const char *path) {
    buf text = {.mem = a->mem};
    put_encoded(&text, path, "-._~/");
    return adopt_text(a, &text);
}

const char *url_encode_query(arena *a, http_pairs query) {
    buf text = {.mem = a->mem};
    sort_items(query.at, query.count, sizeof *query.at, text_order);
    for (size_t i = 0; i < query.count; i++) {
        buf_printf(&text, "%s%s=", i ? "&" : "", query.at[i].key);
        put_encoded(&text, query.at[i].value, "-._~");
    }
    return adopt_text(a, &text);
}

parka_status url_decode(char *text, parka_error *err) {
    TRY(libcurl_load(err));
    for (char *plus = text; (plus = strchr(plus, '+'));) *plus = ' ';

    char *decoded = libcurl.easy_unescape(NULL, text, 0, NULL);
    if (!decoded) return err_memory(err);
    memcpy(text, decoded, strlen(decoded) + 1); /* Decoding never makes text longer. */
    libcurl.free(decoded);
    return PARKA_OK;
}

/* Gives "" for a part that the URL lacks, and NULL when out of memory. */
static char *copy_part(arena *a, CURLU *url, CURLUPart part) {
    char *text = NULL;
    if (libcurl.url_get(url, part, &text, 0) == CURLUE_OUT_OF_MEMORY) return NULL;
    char *copy = arena_strdup(a, text_or(text, ""));
    libcurl.free(text);
    return copy;
}

static parka_status refuse_address(const char *what, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "%s must name a host, with no user, password or query", what);
}

static parka_status read_address(arena *a, CURLU *url, const char *what, url_address *out, parka_error *err) {
    static const CURLUPart unwanted[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_ZONEID, CURLUPART_QUERY,
                                         CURLUPART_FRAGMENT};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++) {
        const char *part = copy_part(a, url, unwanted[i]);
        if (!part) return err_memory(err);
        if (*part) return refuse_address(what, err);
    }

    const char *host = copy_part(a, url, CURLUPART_HOST), *port = copy_part(a, url, CURLUPART_PORT);
    char *path = copy_part(a, url, CURLUPART_PATH);
    if (!host || !port || !path) return err_memory(err);
    for (size_t size = strlen(path); size && path[size - 1] == '/';) path[--size] = 0;
    out->path = path;
    out->host = arena_printf(a, "%s%s%s", host, *port ? ":" : "", port);
    return out->host ? PARKA_OK : err_memory(err);
}

parka_status url_parse_address(arena *a, const char *text, const char *what, url_address *out, parka_error *err) {
    out->secure = text_starts(text, "https://");
    if (!out->secure && !text_starts(text, "http://"))
        return err_set(err, PARKA_BAD_INPUT, "%s must start with https:// or http://", what);
    /* libcurl forgives a third slash, and would take the bucket of "https:///bucket" for the host. */
    if (strchr(text, '/')[2] == '/') return refuse_address(what, err);

    TRY(libcurl_load(err));
    CURLU *url = libcurl.url();
    CURLUcode code = url ? libcurl.url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS) : CURLUE_OUT_OF_MEMORY;
    parka_status rc;
    if (code == CURLUE_OUT_OF_MEMORY) rc = err_memory(err);
    else rc = code ? refuse_address(what, err) : read_address(a, url, what, out, err);
    libcurl.url_cleanup(url);
    return rc;
}
