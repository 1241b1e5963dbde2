/* HMAC with SHA-256, by OpenSSL's libcrypto, which is loaded on first use. Thread-safe. */
#pragma once

#include "util/error.h"
#include "util/sha256.h"

/* `key` may lie in `out`. */
parka_status hmac_sha256(span key, span message, sha256_digest *out, parka_error *err);
