#pragma once

#include <stdlib.h>
#include <string.h>

/* How many rounds a seeded test makes: `full` under `./dev soak`. */
static inline unsigned soak_count(unsigned quick, unsigned full) {
    const char *soak = getenv("PARKA_SOAK");
    return soak && strcmp(soak, "1") == 0 ? full : quick;
}
