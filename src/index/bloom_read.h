/* Asks a base file's footer whether the file may have some keys. Hudi stores three things there: the least record key,
 * the greatest, and a bloom filter. The filter is big-endian and then base64, in one of two layouts:
 *
 *   plain    i32 -1 | i32 hashes | u8 1 | i32 bits | the bits
 *   dynamic  the same head | i32 keys a row | i32 keys in the last | i32 rows | a plain filter for each row */
#pragma once

#include "format/parquet/reader.h"
#include "table/context.h"

#define KEY_FILTER_ENTRY "org.apache.hudi.bloomfilter"
#define KEY_FILTER_TYPE_ENTRY "hoodie_bloom_filter_type_code"
#define KEY_FILTER_LEAST_ENTRY "hoodie_min_record_key"
#define KEY_FILTER_GREATEST_ENTRY "hoodie_max_record_key"
#define BLOOM_HEAD_BYTES 13
#define BLOOM_VERSION UINT32_MAX /* The -1 that a filter starts with. */
#define BLOOM_MURMUR_HASH 1

/* MurmurHash2 as Hudi has it: the tail is read backwards, and its bytes are signed. Each hash seeds the next. */
static inline uint32_t bloom_hash(span key, uint32_t seed) {
    const uint32_t m = 0x5BD1E995;
    uint32_t h = seed ^ (uint32_t)key.size, word;
    for (size_t i = 0; i + 4 <= key.size; i += 4) {
        memcpy(&word, key.at + i, 4);
        word *= m;
        h = h * m ^ (word ^ word >> 24) * m;
    }
    for (size_t i = 0; i < key.size % 4; i++) h ^= (uint32_t)(int8_t)key.at[key.size - 1 - i] << 8 * i;
    if (key.size % 4) h *= m;
    h = (h ^ h >> 13) * m;
    return h ^ h >> 15;
}

/* Asks a whole filter, whose base64 has been decoded. One that cannot be read holds nothing. */
bool bloom_decoded_may_hold(span type, span filter, span key);

/* Sets `out` false only if the file has none of the keys. For a few keys it reads only the bits that they need.
 * `input` is what `file` was opened from. */
parka_status bloom_may_hold(const read_context *context, const pq_file *file, const io_input *input,
                            const col_array *keys, bool *out, parka_error *err);
