/* Walks the pages of a chunk, and opens one into its levels and values. */
#pragma once

#include "format/parquet/decode/decompress.h"
#include "format/parquet/decode/metadata.h"
#include "format/parquet/decode/rle.h"

typedef struct {
    pq_page_type type;
    uint32_t header_bytes, stored_bytes, uncompressed_bytes; /* The last two are of the body alone. */
    bool has_crc;
    uint32_t crc;
    uint32_t num_values; /* Pairs of levels, or entries of a dictionary. */
    pq_encoding encoding;
    pq_encoding def_encoding, rep_encoding; /* Version 1. */
    uint32_t def_bytes, rep_bytes;          /* Version 2, which stores levels uncompressed. */
    bool compressed;
} pq_page_header;

/* Reads the header at the front of `bytes`; false if it is damaged or cut short. */
bool pq_page_header_parse(span bytes, pq_page_header *out);

/* A window that slides over a chunk. */
typedef struct {
    io_input *input;
    uint64_t page_offset, next_offset, end;
    buf window;
    uint64_t window_offset;
    size_t most_read_ahead, pages_in_order;
    pq_page_header header; /* Of the page at `page_offset`. */
} pq_page_walk;

pq_page_walk pq_walk_start(const pq_file *file, const pq_stored_chunk *chunk);
void pq_walk_clear(pq_page_walk *walk);
static inline bool pq_walk_done(const pq_page_walk *walk) { return walk->next_offset >= walk->end; }
/* Moves to the next page and fills `header`. Its body is not read until asked for. */
parka_status pq_walk_next(pq_page_walk *walk, parka_error *err);
/* Makes the page at `offset` in the file the next. */
void pq_walk_seek(pq_page_walk *walk, uint64_t offset);
/* The page as stored, header included, with its CRC checked. Borrowed until the walk's next call. */
parka_status pq_walk_page(pq_page_walk *walk, span *page, parka_error *err);

/* Repetition or definition levels, in either encoding. */
typedef struct {
    pq_rle rle;
    uint8_t max;
    bool legacy; /* BIT_PACKED: `rle.in` holds bits from the most significant down, `legacy_bit` of them used. */
    size_t legacy_bit;
} pq_levels;

/* Gives a byte for each level, zeros if the leaf has none. `out` needs MEM_SLACK. False if damaged. */
bool pq_levels_read(pq_levels *levels, size_t count, uint8_t *out);
/* Passes `count` levels if one run shows that all are the greatest; else does nothing and returns false. */
bool pq_levels_take_max(pq_levels *levels, size_t count);

static inline parka_status pq_levels_damaged(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the page's levels are damaged");
}

typedef struct {
    pq_levels rep, def; /* Not for a dictionary page. */
    span values;        /* With MEM_SLACK after it. */
} pq_page_parts;

/* Decompresses `page` (header included, and with MEM_SLACK after it) into `scratch`. The parts borrow from both. */
parka_status pq_page_open(const pq_leaf *leaf, const pq_page_header *header, span page, pq_decompressor *decompressor,
                          buf *scratch, pq_page_parts *out, parka_error *err);
