/* How AWS formats things: URLs, the flat XML of its answers, and times. What returns text gives NULL when out of
 * memory.
 */
#pragma once

#include "net/http.h"

/* Every byte but letters, digits and "-._~" becomes %XX. */
const char *url_encode_path(arena *a, const char *path);  /* Slashes stay. */
const char *url_encode_query(arena *a, http_pairs query); /* Sorted by name, as a signature needs it. */
/* In place. As in a listing, "+" is a space. */
void url_decode(char *text);

typedef struct {
    bool secure;
    const char *host; /* With its port, if it has one. */
    const char *path; /* "", or from its first slash, with none at the end. */
} url_address;

/* `what` names the setting, since a message must not quote an address that may hold a password. */
parka_status url_parse_address(arena *a, const char *url, const char *what, url_address *out, parka_error *err);

/* Takes from `in` all up to the end of the next element of that name, and gives its content. */
bool xml_next(span *in, const char *name, span *content);
/* The content of the first such element, with its entities resolved; "" if there is none. */
char *xml_text(arena *a, span in, const char *name);
bool xml_is(span in, const char *name, const char *wanted);

/* Milliseconds since 1970 from "Fri, 24 May 2013 00:00:00 GMT" or "2013-05-24T00:00:00Z". 0 for NULL or other text. */
int64_t http_parse_time(const char *text);
int64_t xml_parse_time(const char *text);
