/* Reads one leaf of one row group: finds its pages, and turns their levels and values into rows. A leaf is a column in
 * Parquet's sense, a field that is not nested. Its definition and repetition levels say which of the fields above each
 * value are null, and where lists start. */
#pragma once

#include "format/parquet/decode/blocks.h"
#include "format/parquet/decode/page.h"
#include "format/parquet/decode/page_index.h"

typedef struct {
    const pq_file *file;
    const pq_leaf *leaf;
    const pq_stored_chunk *chunk;
    uint64_t group_rows;
    uint64_t row; /* The next that the pages will give. */

    pq_page_walk walk;
    pq_decompressor decompressor;
    buf scratch;
    uint64_t unseen_levels; /* In the pages not yet reached; after a jump, only a limit. */
    bool jumped, index_read;
    pq_page_locations locations;
    uint64_t indexed_rows; /* What the index says of the page just jumped to; else 0. */
    bool has_dictionary;
    pq_dictionary dictionary;

    pq_page_parts page;
    pq_values values;
    size_t page_left; /* Levels not yet decoded. */

    /* For a nested leaf: a block of levels that are decoded, of which those from `next_level` on are not yet used. */
    uint8_t *reps, *defs;
    size_t next_level, num_levels;
    uint8_t last_def;
    size_t open_row_levels; /* In the blocks that lie wholly within the latest row. */
} pq_leaf_reader;

pq_leaf_reader pq_leaf_start(const pq_file *file, size_t group, size_t leaf);
void pq_leaf_clear(pq_leaf_reader *reader);

/* Opens the next page that has levels. Where each level is a row, pages that end before `wanted_row` are passed. */
parka_status pq_leaf_next_page(pq_leaf_reader *reader, uint64_t wanted_row, parka_error *err);
/* Moves to the start of the page that holds `row`, if the offset index shows it to be a later one. */
parka_status pq_leaf_jump(pq_leaf_reader *reader, uint64_t row, parka_error *err);

/* Both consume `rows` rows from `first`, which is not before the reader's next row, and append those that `keep` marks
 * to the top-level column `out`. pq_flat_read is for a leaf that is itself that column. */
parka_status pq_flat_read(pq_leaf_reader *reader, uint64_t first, size_t rows, const uint8_t *keep, col_array *out,
                          parka_error *err);
parka_status pq_nested_read(pq_leaf_reader *reader, uint64_t first, size_t rows, const uint8_t *keep, col_array *out,
                            parka_error *err);
