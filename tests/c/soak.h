#pragma once

#include <stdlib.h>
#include <string.h>

/* How many rounds a seeded test makes: `full` under `./dev soak`. */
static inline unsigned soak_count(unsigned quick, unsigned full) {
    const char *soak = getenv("PARKA_SOAK");
    return soak && strcmp(soak, "1") == 0 ? full : quick;
}

/* How many times less work a test does outside soak, where a sanitizer slows it down. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SLOWDOWN 5
#else
#define SLOWDOWN 1
#endif
