/* Shared libraries that are loaded on first use, so that a program which never needs one neither pays for it at
 * start-up nor has to install it. A library's functions are gathered in a table: a struct of function pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset; /* Of its pointer in the table. */
} library_symbol;

/* Fills `table` from a handle that dlopen gave. Returns the name of the first symbol that is missing, or NULL. */
const char *library_find(void *library, const library_symbol *symbols, size_t count, void *table);

/* Loads the first of `files` that opens, for the life of the process, and fills `table`. The list ends with NULL.
 * False if none opens, or if a symbol is missing. */
bool library_load(const char *const *files, const library_symbol *symbols, size_t count, void *table);
