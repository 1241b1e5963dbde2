#include "column/shard.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t key_split_hash(const col_array *keys, size_t row) {
    span key = col_value_at(keys, row);
    return XXH3_64bits_withSeed(key.at, key.size, 1);
}

parka_status key_split_scatter(key_split split, const col_array *rows, const col_array *keys, spool *const *spools,
                               parka_error *err) {
    uint32_t *ranges;
    TRY(MEM_NEW(col_mem(rows), ranges, rows->length + 1, err));
    for (size_t row = 0; row < rows->length; row++) ranges[row] = (uint32_t)key_split_range(split, keys, row);

    parka_status rc = spool_scatter(rows, ranges, spools, split.num_ranges, err);
    mem_free(ranges);
    return rc;
}
