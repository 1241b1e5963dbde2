/* MD5, by libmd. Hudi uses it to shorten names. It protects nothing. */
#pragma once

#include "util/cursor.h"

void md5_digest(span bytes, uint8_t out[16]);
