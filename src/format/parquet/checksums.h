/* parka's checksums for the parts of a Parquet file that the format leaves unchecked, which is everything but a page's
 * body. parka ends each page header, page index and footer with one more Thrift field, which other readers skip. The
 * field is text, since Polars skips no other binary. Its id is 15 more than that of the field before, the most that
 * Thrift's short form allows.
 *
 * In a header or an index the field is "PRKA" and a checksum of the struct, as in util/digest/checksum.h. A footer is
 * read in parts, so its field has a CRC-32 for each 4096 bytes before it, then the number of those bytes, and then
 * "PRKA". Each number there is 8 hex digits. */
#pragma once

#include "util/io.h"

/* Each ends the struct that begins at `start` of `out`. */
void pq_end_checked_struct(buf *out, size_t start);
void pq_end_checked_footer(buf *out, size_t start);

bool pq_struct_fails_check(span whole);

typedef struct {
    io_extent covered; /* Empty in another writer's file. */
    buf sums;
} pq_footer_sums;

/* Loads a footer's checksums. `footer` is its place in `input`, and `tail` is the end of it that has been read. Checks
 * the tail, and cuts from its front what could not be checked. The caller clears `out->sums` even after a failure. */
parka_status pq_footer_sums_load(mem_pool *mem, io_input *input, io_extent footer, span *tail, pq_footer_sums *out,
                                 parka_error *err);
/* Reads and checks a part of the footer. */
parka_status pq_footer_sums_read(const pq_footer_sums *sums, io_input *input, uint64_t offset, void *into, size_t size,
                                 parka_error *err);
