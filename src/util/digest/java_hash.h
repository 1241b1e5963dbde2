/* Java's String.hashCode, by which Hudi picks a key's bucket and its file group in the metadata table. */
#pragma once

#include "util/cursor.h"

/* `text` is UTF-8, and the hash is over its UTF-16 units. */
static inline int32_t java_string_hash(span text) {
    uint32_t hash = 0;
    for (size_t i = 0; i < text.size;) {
        uint32_t point = text.at[i++];
        if (point >= 0xC0) {
            unsigned more = 1 + (point >= 0xE0) + (point >= 0xF0);
            for (point &= 0x3F >> more; more && i < text.size; more--) point = point << 6 | (text.at[i++] & 0x3F);
        }
        if (point >= 0x10000) {
            hash = 31 * hash + 0xD800 + ((point - 0x10000) >> 10);
            point = 0xDC00 + (point & 0x3FF);
        }
        hash = 31 * hash + point;
    }
    return (int32_t)hash;
}
