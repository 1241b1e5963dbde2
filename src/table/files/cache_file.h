/* The format of the view's cache. A write needs only its own partitions, so the files lie in blocks that can be read
 * and checked one by one. No partition spans two blocks.
 *
 *    size of the header, in 32 bits | header | blocks...
 *    header: version | oldest active commit's two times | last archived completion time | count | places...
 *    place:  a block's first partition | its size
 *    block:  files...
 *    file:   partition | name | completion time | size | is a compacted log
 *
 * The header and each block are a sealed message of util/encoding/wire.h. */
#pragma once

#include "table/files/cache.h"

/* A cache as it was stored, and the commit that was then the oldest active one. */
typedef struct {
    view_cache cache;
    const char *requested, *completed;
} stored_cache;

/* Reads at least the files of the `partitions`, which are sorted, or all if that is NULL. Leaves `out` zeroed if what
 * it reads is damaged, or of another version. */
parka_status cache_file_read(io_input *in, const text_list *partitions, arena *a, stored_cache *out, parka_error *err);

/* The files must be sorted by partition. */
parka_status cache_file_print(const stored_cache *stored, buf *out, parka_error *err);
