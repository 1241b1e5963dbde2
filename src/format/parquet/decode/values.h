/* Decodes the values of one page into the buffers of a column. A page stores no value for a null, so nulls are added
 * afterwards, from the levels. */
#pragma once

#include "format/parquet/decode/delta.h"
#include "format/parquet/decode/metadata.h"
#include "format/parquet/decode/rle.h"

#define PQ_BLOCK 2048 /* Values decoded at a time, so that what lies between two steps stays in the cache. */

typedef struct {
    col_array values; /* Of the leaf's field. */
    size_t longest;   /* Of strings. */
} pq_dictionary;

/* Fills a zeroed `out` from the values of a dictionary page. Free it with col_clear(&out->values), even on failure. */
parka_status pq_dictionary_decode(mem_pool *mem, const pq_leaf *leaf, span bytes, size_t count, pq_dictionary *out,
                                  parka_error *err);

typedef struct {
    const pq_leaf *leaf;
    const pq_dictionary *dictionary;
    pq_encoding encoding;
    span in;
    pq_rle rle;
    pq_delta delta, prefixes;
    size_t split_count, split_position; /* BYTE_STREAM_SPLIT. */
    buf previous;                       /* DELTA_BYTE_ARRAY's last value. */
    buf stored, stored_ends;            /* Values that await conversion. */
    /* A read fails, and sets `over_budget`, rather than grow its output far past `most_bytes`. It may add as much as
     * the page and the dictionary take: they are in memory anyway, and each new try would decompress them again. */
    size_t most_bytes, page_bytes;
    bool over_budget;
} pq_values;

/* One decoder serves page after page. */
pq_values pq_values_new(mem_pool *mem, const pq_leaf *leaf);
void pq_values_clear(pq_values *values);

static inline bool pq_uses_dictionary(pq_encoding e) { return e == PQ_RLE_DICTIONARY || e == PQ_PLAIN_DICTIONARY; }

/* `bytes` needs MEM_SLACK after it. It and `dictionary`, which may be NULL, are borrowed until the next start. */
parka_status pq_values_start(pq_values *values, pq_encoding encoding, span bytes, const pq_dictionary *dictionary,
                             parka_error *err);

/* Consumes `count` values and adds them, or those that `keep` marks, to the values and offsets of `out`, which has the
 * leaf's type. The caller then counts them with col_commit_rows, or with pq_values_commit if nulls lie among them. */
parka_status pq_values_read(pq_values *values, size_t count, const uint8_t *keep, col_array *out, parka_error *err);
parka_status pq_values_skip(pq_values *values, size_t count, parka_error *err);

/* Spreads the `present` values just read over `rows` rows, as the bytes (0 or 1) of `valid` say, and counts them. */
parka_status pq_values_commit(col_array *out, size_t rows, const uint8_t *valid, size_t present, parka_error *err);

/* Appends a bound from statistics or a column index as one row, or a null if it is not a usable value. */
parka_status pq_bound_append(const pq_leaf *leaf, span bound, col_array *out, parka_error *err);
