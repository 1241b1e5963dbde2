/* HMAC with SHA-256, by OpenSSL's libcrypto, which is loaded on first use. Thread-safe. */
#pragma once

#include "util/digest/sha256.h"
#include "util/error.h"

/* `key` may point into `out`, so that one digest can be the key of the next. */
parka_status hmac_sha256(span key, span message, sha256_digest *out, parka_error *err);
