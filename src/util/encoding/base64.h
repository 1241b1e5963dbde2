/* Base64 with padding. */
#pragma once

#include "util/buf.h"

void base64_encode(buf *out, span bytes);
bool base64_decode(buf *out, span text); /* False for text that is not base64, or when out of memory. */
