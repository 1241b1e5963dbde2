#include "util/digest/sha256.h"

#include <sha2.h>

sha256_digest sha256_of(span bytes) {
    SHA2_CTX context;
    sha256_digest digest;
    SHA256Init(&context);
    SHA256Update(&context, bytes.at, bytes.size);
    SHA256Final(digest.bytes, &context);
    return digest;
}

sha256_hex sha256_format(sha256_digest digest) {
    sha256_hex hex = {""};
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        hex.text[2 * i] = "0123456789abcdef"[digest.bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[digest.bytes[i] & 15];
    }
    return hex;
}
