/* The path to a nested field, for error messages such as "column 'a.b' is null". A recursive walk keeps one step on the
 * stack at each level, so building the path allocates nothing. */
#pragma once

#include "column/field.h"

typedef struct col_path {
    const struct col_path *parent;
    const char *name; /* NULL or empty for a step that is not shown. */
} col_path;

static inline col_path col_path_into(const col_path *path, const col_field *parent, size_t child) {
    return (col_path){path, parent->kind == COL_MAP ? NULL : parent->children[child].name};
}

/* "column 'a.b' <the rest>" */
void col_path_describe(parka_error *err, parka_status code, const col_path *path, const char *format, ...)
    PRINTF_LIKE(4);
#define err_column(err, code, path, ...) (col_path_describe((err), (code), (path), __VA_ARGS__), (code))
