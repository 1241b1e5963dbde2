#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/escape.h"

void err_describe(parka_error *err, parka_status code, const char *format, ...) {
    if (!err) return;
    char message[sizeof err->message]; /* An argument may be the old message. */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    err->code = code;
    size_t size = 0;
    for (span rest = span_of_text(message); rest.size;) { /* It may quote a table, and will be printed. */
        span part = rest;
        uint32_t character;
        escape spelled = escape_take(&rest, &character);
        part = *spelled.text ? span_of_text(spelled.text) : (span){part.at, part.size - rest.size};
        if (size + part.size >= sizeof err->message) break;
        memcpy(err->message + size, part.at, part.size);
        size += part.size;
    }
    err->message[size] = 0;
}

void err_prefix(parka_error *err, parka_status code, const char *format, ...) {
    if (!err) return;
    char prefix[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    /* When the whole does not fit, the middle goes: the cause is at the end. */
    size_t size = strlen(err->message), room = sizeof err->message - strlen(prefix) - sizeof ": ...";
    const char *rest = err->message + (size > room ? size - room : 0);
    while (size > room && (*rest & 0xC0) == 0x80) rest++;
    err_describe(err, code, "%s: %s%s", prefix, size > room ? "..." : "", rest);
}

parka_status err_system(parka_error *err, const char *verb, const char *path) {
    int number = errno;
    char reason[128];
    const char *text = strerror_r(number, reason, sizeof reason);
    parka_status code = number == ENOENT || number == ENOTDIR ? PARKA_NOT_FOUND
                        : number == EEXIST                    ? PARKA_EXISTS
                                                              : PARKA_IO;
    return err_set(err, code, "cannot %s %s: %s", verb, path, text);
}
