/* UTF-8, without overlong forms or surrogates. */
#pragma once

#include "util/buf.h"

/* Takes one character from the front of `text`. False, taking nothing, at the end or at a malformed sequence. */
bool utf8_take(span *text, uint32_t *out);
void utf8_put(buf *out, uint32_t character);
/* How many bytes at the front of `text` are well formed. */
size_t utf8_valid_bytes(span text);

static inline bool utf8_is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
