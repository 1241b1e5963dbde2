/* Parses, encodes and decodes URLs. libcurl does the parsing and decoding. The encoding is our own, since an S3
 * signature covers the exact bytes. A function that returns text gives NULL when out of memory. */
#pragma once

#include "net/http.h"

/* Every byte but letters, digits and "-._~" becomes %XX. */
const char *url_encode_path(arena *a, const char *path);  /* Slashes stay. */
const char *url_encode_query(arena *a, http_pairs query); /* Sorted by name, as a signature needs it. */
/* Decodes `text` in place. "+" becomes a space, as S3's listings need. */
parka_status url_decode(char *text, parka_error *err);

typedef struct {
    bool secure;
    const char *host; /* With its port, if it has one. */
    const char *path; /* "", or from its first slash, with none at the end. */
} url_address;

/* Parses the address of a server. `what` names the setting that it came from, for messages: they must not quote the
 * address, which may hold a password. */
parka_status url_parse_address(arena *a, const char *text, const char *what, url_address *out, parka_error *err);
