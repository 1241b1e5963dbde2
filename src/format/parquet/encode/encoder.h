/* An encoder makes the pages of one leaf of a chunk. They are version 1 data pages with a CRC, and each begins a row.
 * A page holds either values, or *codes*, which are the numbers of entries in the leaf's dictionary. The dictionary's
 * own page is made last, since every data page may add to it. */
#pragma once

#include "format/parquet/encode/chunk.h"
#include "format/parquet/encode/compress.h"
#include "format/parquet/encode/dictionary.h"

typedef struct {
    const pq_leaf *leaf;
    const pq_write_options *options;
    pq_leaf_pages *out;
    pq_encoding encoding; /* Of the pages to come. */
    pq_dictionary_builder dictionary;
    size_t max_entries; /* With more, the dictionary costs more than it saves. */
    /* The dictionary grew past `max_entries` or PQ_DICTIONARY_BYTES. Pages are then missing: start again without it. */
    bool overflowed;
    pq_shredder shredder;
    pq_compressor compressor;
    bool chooses_codec;     /* By the first page, if that has values and not codes. */
    col_array used;         /* The entries that a page refers to. */
    buf body, compressed;   /* Of the page in the making. */
    vec_u32 codes, scratch; /* Only their room is used, so their counts stay 0. */
    buf marks;              /* A byte for each entry, set if the last page has it. */
    buf written_codes;      /* A byte for each entry, set if a page that was made from codes has it. May be short. */
} pq_encoder;

/* Fills leaf number `leaf` of `chunk`. Clear the encoder even after a failure. */
parka_status pq_encoder_init(pq_encoder *e, const pq_write_options *options, pq_chunk *chunk, size_t leaf,
                             parka_error *err);
void pq_encoder_clear(pq_encoder *e);

/* For a leaf that takes over stored pages, and with them their codec. */
void pq_encoder_keep_codec(pq_encoder *e, pq_codec codec);

/* Adds rows of the top-level `column`, in as many pages as they need. */
parka_status pq_encoder_add_rows(pq_encoder *e, const col_array *column, size_t first, size_t count, parka_error *err);
/* Adds rows of a flat column as codes: one for each row that `valid`, which may be NULL, marks. */
parka_status pq_encoder_add_codes(pq_encoder *e, const uint8_t *valid, size_t rows, const uint32_t *codes,
                                  parka_error *err);
/* Adds one page of a flat column, in which every row has that code. */
parka_status pq_encoder_add_run(pq_encoder *e, uint32_t code, size_t rows, parka_error *err);
/* Fills in the counts and bounds of a page that holds these rows. */
parka_status pq_encoder_describe(pq_encoder *e, const col_array *column, size_t first, size_t count, pq_page_info *info,
                                 parka_error *err);
/* The same for a page of a flat column that has `present` codes. */
parka_status pq_encoder_describe_codes(pq_encoder *e, const uint32_t *codes, size_t present, size_t rows,
                                       pq_page_info *info, parka_error *err);

/* To make a page step by step: pq_encoder_begin_page puts its levels in `body`, the caller adds the values there, and
 * pq_encoder_end_page compresses and stores it. The caller may set the compressor's `tail_bytes` in between. */
parka_status pq_encoder_begin_page(pq_encoder *e, const pq_shreds *shreds, parka_error *err);
/* Adds the values of such a page as codes. */
void pq_encoder_put_codes(pq_encoder *e, const uint32_t *codes, size_t count);
/* `info` needs all but its sizes. */
parka_status pq_encoder_end_page(pq_encoder *e, pq_page_info info, parka_error *err);

/* Makes the dictionary page, in place of any earlier one. */
parka_status pq_encoder_put_dictionary(pq_encoder *e, parka_error *err);

/* Sets `overflowed` if the dictionary has become too large, and returns it. */
bool pq_encoder_overflows(pq_encoder *e);

/* The last of the pages that rows are cut into may be larger, so that an edit does not split a sliver off a full page.
 */
static inline size_t pq_last_page_bytes(const pq_write_options *options) {
    return options->page_bytes + options->page_bytes / 4;
}
