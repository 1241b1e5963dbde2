/* Reads a chunk's page index, which is optional and has two parts. The offset index says where each data page lies, and
 * the column index has each page's bounds. Where there is an offset index, no row spans two pages. */
#pragma once

#include "format/parquet/decode/metadata.h"
#include "util/vec.h"

typedef struct {
    uint64_t offset, first_row;
    uint32_t size; /* With the header. */
} pq_page_location;

typedef VEC(pq_page_location) pq_page_locations;

/* Fills `out` with the pages' locations: none if the chunk has no offset index. They are checked to lie in the chunk,
 * and their rows to rise from 0 within `rows`. */
parka_status pq_offset_index_read(const pq_file *file, const pq_stored_chunk *chunk, uint64_t rows,
                                  pq_page_locations *out, parka_error *err);

typedef struct {
    bool all_null;
    pq_raw_statistics statistics; /* Without bounds if `all_null`. */
} pq_page_bounds;

/* Gives, in `a`, the bounds of each of the chunk's `pages` data pages; NULL if it has no column index. */
parka_status pq_column_index_read(const pq_file *file, const pq_stored_chunk *chunk, size_t pages, arena *a,
                                  pq_page_bounds **out, parka_error *err);
