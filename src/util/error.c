#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "os/os.h"
#include "util/message/escape.h"
#include "util/message/secret.h"
#include "util/text.h"

void err_describe(parka_error *err, parka_status code, const char *format, ...) {
    if (!err) return;
    char message[sizeof err->message]; /* An argument may be the old message. */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    secret_mask_urls(message);
    err->code = code;
    size_t size = 0;
    for (span rest = span_of_text(message); rest.size;) { /* It may quote a table, and will be printed. */
        span part = rest;
        uint32_t character;
        escape formatted = escape_take(&rest, &character);
        part = *formatted.text ? span_of_text(formatted.text) : (span){part.at, part.size - rest.size};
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

#define IN_DOUBT " may have been published, so look for it on the timeline"

parka_status err_in_doubt(parka_error *err, const char *instant) {
    return err_set(err, PARKA_COMMIT_UNKNOWN, "%.800s; the commit %s" IN_DOUBT, err ? err->message : "", instant);
}

bool parka_error_instant(const parka_error *err, char out_instant[PARKA_INSTANT_SIZE]) {
    *out_instant = 0;
    if (!err || err->code != PARKA_COMMIT_UNKNOWN || !text_ends(err->message, IN_DOUBT)) return false;

    const char *end = err->message + strlen(err->message) - strlen(IN_DOUBT), *start = end;
    while (start > err->message && text_digits(start - 1)) start--;
    (void)snprintf(out_instant, PARKA_INSTANT_SIZE, "%.*s", (int)(end - start), start);
    return *out_instant;
}

#define TEMPORARY " (this may be temporary)"

void err_mark_temporary(parka_error *err) {
    if (err && !strstr(err->message, TEMPORARY)) err_describe(err, err->code, "%.900s" TEMPORARY, err->message);
}

bool parka_error_is_temporary(const parka_error *err) {
    bool may_pass = err && (err->code == PARKA_IO || err->code == PARKA_CONFLICT || err->code == PARKA_COMMIT_UNKNOWN);
    return may_pass && strstr(err->message, TEMPORARY);
}

/* A disk that is full, or a mount whose server is away. */
static bool may_pass_by_itself(int number) {
    return number == ENOSPC || number == EDQUOT || number == EMFILE || number == ENFILE || number == EIO ||
           number == ESTALE || number == ENOTCONN || number == ETIMEDOUT;
}

parka_status err_system(parka_error *err, const char *verb, const char *path) {
    int number = errno;
    char reason[128];
    const char *text = os_error_text(number, reason, sizeof reason);
    parka_status code = number == ENOENT || number == ENOTDIR ? PARKA_NOT_FOUND
                        : number == EEXIST                    ? PARKA_EXISTS
                                                              : PARKA_IO;
    err_describe(err, code, "cannot %s %s: %s", verb, path, text);
    if (may_pass_by_itself(number)) err_mark_temporary(err);
    return code;
}
