#include "column/path.h"

#include <stdarg.h>
#include <stdio.h>

#define PATH_SIZE 300

static void format_path(const col_path *path, char text[PATH_SIZE]) {
    if (!path) return;
    format_path(path->parent, text);
    size_t used = strlen(text);
    if (path->name && *path->name) snprintf(text + used, PATH_SIZE - used, "%s%s", used ? "." : "", path->name);
}

void col_path_describe(parka_error *err, parka_status code, const col_path *path, const char *format, ...) {
    char name[PATH_SIZE] = "", rest[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    format_path(path, name);
    if (*name) err_describe(err, code, "column '%s' %s", name, rest);
    else err_describe(err, code, "the data %s", rest);
}
