/* Builds the key range and the bloom filter for a base file's footer, which Spark's BLOOM index needs.
 * index/bloom_read.h has the layout. A filter states its own number of hashes, so ours can use two where Spark's uses
 * thirty, which would dominate a load. */
#pragma once

#include "column/spool.h"
#include "format/parquet/reader.h"
#include "format/parquet/writer.h"

#define BLOOM_FOOTER_ENTRIES 4
#define BLOOM_FOOTER_BYTES_PER_KEY 2

typedef struct {
    /* The keys' hashes wait until their number, and so the filter's size, is known. `hashes` has those from bloom_add,
     * as the values of an int64 column, and `joined` those from bloom_join. */
    buf hashes;
    spool joined;
    buf least, greatest;
    bool has_range;
    buf type, text; /* An inherited filter, and at the end the new one. */
} bloom_builder;

bloom_builder bloom_new(spill_area *area);
void bloom_clear(bloom_builder *builder);

parka_status bloom_add(bloom_builder *builder, const col_array *record_keys, parka_error *err);

/* Takes the keys that were added to `more`. */
parka_status bloom_join(bloom_builder *builder, bloom_builder *more, parka_error *err);

/* Takes over the filter and range of the file that this one rewrites, after the new keys were added. Sets `taken` false
 * if it has none, or one that `total_keys` would overfill: then the caller adds the old keys too. */
parka_status bloom_inherit(bloom_builder *builder, const pq_file *old, uint64_t total_keys, bool *taken,
                           parka_error *err);

/* The entries borrow from the builder. */
parka_status bloom_finish(bloom_builder *builder, pq_key_value entries[BLOOM_FOOTER_ENTRIES], size_t *count,
                          parka_error *err);
