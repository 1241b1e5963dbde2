#include "util/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_find(void *library, const library_symbol *symbols, size_t count, void *table) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address) return symbols[i].name;
        memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

bool library_load(const char *const *files, const library_symbol *symbols, size_t count, void *table) {
    void *library = NULL;
    for (; !library && *files; files++) library = dlopen(*files, RTLD_NOW | RTLD_LOCAL);
    return library && !library_find(library, symbols, count, table);
}
