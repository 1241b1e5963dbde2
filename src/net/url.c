#include "net/url.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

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

void url_decode(char *text) {
    char *out = text;
    for (; *text; text++) {
        bool escape = text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
        if (escape) *out++ = (char)strtol((char[]){text[1], text[2], 0}, NULL, 16);
        else *out++ = (char)(*text == '+' ? ' ' : *text);
        if (escape) text += 2;
    }
    *out = 0;
}

parka_status url_parse_address(arena *a, const char *url, const char *what, url_address *out, parka_error *err) {
    out->secure = text_starts(url, "https://");
    if (!out->secure && !text_starts(url, "http://"))
        return err_set(err, PARKA_BAD_INPUT, "%s must start with https:// or http://", what);
    const char *host = strchr(url, '/') + 2, *path = host + strcspn(host, "/");
    if (path == host || strpbrk(host, "@?# \\"))
        return err_set(err, PARKA_BAD_INPUT, "%s must name a host, with no user, password or query", what);
    size_t size = strlen(path);
    while (size && path[size - 1] == '/') size--;
    out->host = arena_strndup(a, host, (size_t)(path - host));
    out->path = arena_strndup(a, path, size);
    return out->host && out->path ? PARKA_OK : err_memory(err);
}

bool xml_next(span *in, const char *name, span *content) {
    char opening[64], closing[64];
    size_t size = (size_t)snprintf(opening, sizeof opening, "<%s>", name);
    (void)snprintf(closing, sizeof closing, "</%s>", name);
    const uint8_t *start = in->size ? memmem(in->at, in->size, opening, size) : NULL;
    if (!start) return false;
    start += size;
    const uint8_t *limit = in->at + in->size, *end = memmem(start, (size_t)(limit - start), closing, size + 1);
    if (!end) return false;
    *content = (span){start, (size_t)(end - start)};
    *in = (span){end + size + 1, (size_t)(limit - end) - size - 1};
    return true;
}

/* Gives how many bytes the entity at `text` takes, or 0. Servers number only what is ASCII. */
static size_t read_entity(const char *text, char *out) {
    static const char *const named[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (!text_starts(text, named[i] + 1)) continue;
        *out = named[i][0];
        return strlen(named[i] + 1);
    }
    if (text[1] != '#') return 0;
    char *end;
    long code = text[2] == 'x' ? strtol(text + 3, &end, 16) : strtol(text + 2, &end, 10);
    if (*end != ';' || code <= 0 || code >= 0x80) return 0;
    *out = (char)code;
    return (size_t)(end + 1 - text);
}

char *xml_text(arena *a, span in, const char *name) {
    span content = span_of_text("");
    xml_next(&in, name, &content);
    char *text = arena_strndup(a, content.at, content.size), *out = text;
    if (!text) return NULL;
    for (const char *at = text; *at;) {
        char byte = *at;
        size_t taken = byte == '&' ? read_entity(at, &byte) : 0;
        at += MAX(taken, 1);
        *out++ = byte;
    }
    *out = 0;
    return text;
}

bool xml_is(span in, const char *name, const char *wanted) {
    span content;
    return xml_next(&in, name, &content) && span_is(content, wanted);
}

int64_t http_parse_time(const char *text) {
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec"; /* strptime's would be the locale's. */
    struct tm parts = {0};
    const char *comma = text ? strchr(text, ',') : NULL, *month = comma ? strptime(comma, ", %d ", &parts) : NULL;
    while (month && parts.tm_mon < 12 && strncmp(month, months + 3 * parts.tm_mon, 3) != 0) parts.tm_mon++;
    if (!month || parts.tm_mon == 12 || !strptime(month + 3, " %Y %H:%M:%S", &parts)) return 0;
    return (int64_t)timegm(&parts) * 1000;
}

int64_t xml_parse_time(const char *text) {
    struct tm parts = {0};
    const char *zone = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!zone) return 0;
    if (*zone == '.') zone += 1 + text_digits(zone + 1);
    if (*zone && !strptime(zone, "%z", &parts)) return 0;
    int64_t east_s = parts.tm_gmtoff;
    return ((int64_t)timegm(&parts) - east_s) * 1000;
}
