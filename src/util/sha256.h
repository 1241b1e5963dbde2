/* SHA-256 (FIPS 180-4) and its HMAC (RFC 2104). */
#pragma once

#include "util/cursor.h"

typedef struct {
    uint8_t bytes[32];
} sha256_digest;

typedef struct {
    char text[65];
} sha256_hex;

sha256_digest sha256_of(span bytes);
sha256_digest sha256_hmac(span key, span message);
sha256_hex sha256_format(sha256_digest digest); /* In lower case. */
