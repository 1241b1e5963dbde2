#include "util/digest/md5.h"

#include <md5.h>

void md5_digest(span bytes, uint8_t out[16]) {
    MD5_CTX context;
    MD5Init(&context);
    if (bytes.size) MD5Update(&context, bytes.at, bytes.size);
    MD5Final(out, &context);
}
