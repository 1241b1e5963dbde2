/* URLs. libcurl parses and decodes them. The encoding is our own, since a signature covers its exact bytes. A function
 * that returns text gives NULL when out of memory. */
#pragma once

#include "net/http.h"

/* Every byte but letters, digits and "-._~" becomes %XX. */
const char *url_encode_path(arena *a, const char *path);  /* Slashes stay. */
const char *url_encode_query(arena *a, http_pairs query); /* Sorted by name, as a signature needs it. */
/* In place. As in a listing, "+" is a space. */
parka_status url_decode(char *text, parka_error *err);

typedef struct {
    bool secure;
    const char *host; /* With its port, if it has one. */
    const char *path; /* "", or from its first slash, with none at the end. */
} url_address;

/* `what` names the setting, since a message must not quote an address that may hold a password. */
parka_status url_parse_address(arena *a, const char *text, const char *what, url_address *out, parka_error *err);
