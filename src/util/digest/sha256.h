/* SHA-256, by libmd. That is linked, since local tables need the digest to shorten long partition paths. */
#pragma once

#include "util/cursor.h"

typedef struct {
    uint8_t bytes[32];
} sha256_digest;

typedef struct {
    char text[65];
} sha256_hex;

sha256_digest sha256_of(span bytes);
sha256_hex sha256_format(sha256_digest digest); /* In lower case. */
