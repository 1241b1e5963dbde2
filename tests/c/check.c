#include "check.h"

#include <string.h>

mem_pool *test_mem;
parka_error test_error;

int check_setup(void **state) {
    (void)state;
    test_mem = mem_pool_new(256 << 20);
    return test_mem ? 0 : -1;
}

int check_teardown(void **state) {
    (void)state;
    uint64_t leaked = mem_live_bytes(test_mem);
    mem_pool_release(test_mem);
    if (leaked) print_error("leaked %llu bytes\n", (unsigned long long)leaked);
    return leaked ? -1 : 0;
}

void check_status(parka_status got, parka_status wanted, const char *words, const char *file, int line) {
    if (got == wanted && (!got || strstr(test_error.message, words))) return;
    print_error("wanted status %d with \"%s\", got %d: %s\n", wanted, words, got, got ? test_error.message : "");
    _fail(file, line);
}

uint64_t test_random(uint64_t *seed) {
    uint64_t x = (*seed += 0x9E3779B97F4A7C15U);
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}
