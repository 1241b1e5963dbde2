#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void err_describe(parka_error *err, parka_status code, const char *format, ...) {
    if (!err) return;
    char message[sizeof err->message]; /* An argument may be the old message. */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    err->code = code;
    memcpy(err->message, message, strlen(message) + 1);
}

void err_prefix(parka_error *err, parka_status code, const char *format, ...) {
    if (!err) return;
    char prefix[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    err_describe(err, code, "%s: %s", prefix, err->message);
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
