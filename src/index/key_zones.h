/* A file that says in which zones of a base file a key may be. A zone is one of up to 1,024 equal runs of rows. The
 * file has no keys, only a few bits of their hashes, and takes 2.25 bytes a row. It names every zone that has a key,
 * and for about one key in sixteen a zone that has not, so the caller reads the zones' keys and compares them.
 *
 *    "PRKZ" | version u32 | identity u64 | where each block starts, and the last ends, u32... | blocks
 *    block: the number of entries in each of 256 buckets, u8... | the buckets' entries, u16... | checksum u64
 *    entry: zone << 6 | the low six bits of the hash
 *
 * Numbers are little-endian. There is a block for each 1,024 rows. A key's bucket is its hash (column/keys/packed.h)
 * times the number of buckets, over 2^32. A search reads only the blocks of its keys.
 *
 * The identity is a hash of what the file was made from. A block's checksum is XXH3 with the identity plus the block's
 * number as its seed, so a block from elsewhere fails too, and nothing else needs a checksum. */
#pragma once

#include "util/io.h"

#define KEY_ZONES 1024
#define KEY_ZONES_MOST_ROWS ((size_t)1 << 28)
#define KEY_ZONES_BYTES_PER_ROW 10 /* Of memory, while the file is made, with the hashes. */

static inline size_t key_zone_rows(size_t rows) { return rows / KEY_ZONES + 1; }

/* Fills the empty `out`, given the hash of each row's key. It stays empty if a key repeats too often for the format. */
parka_status key_zones_format(uint64_t identity, const uint32_t *hashes, size_t rows, buf *out, parka_error *err);

/* Sets the bytes in `marks` of the zones that may have the keys with these hashes. PARKA_CORRUPT if the file is
 * damaged, or was not made with this identity from so many rows. */
parka_status key_zones_search(mem_pool *mem, io_input *file, uint64_t identity, size_t rows, const uint32_t *hashes,
                              size_t count, uint8_t marks[KEY_ZONES], parka_error *err);
