/* Parquet has a checksum for a page's body alone. parka ends each page header, page index and footer with one more
 * Thrift field, which other readers skip. It is text, since Polars skips no other binary. Its id is 15 past the field
 * before, which the short form of a field still allows.
 *
 * In a header or an index it is "PRKA" and a checksum of the struct, as in util/digest/checksum.h. A footer is read in
 * parts, so there it is, in numbers of 8 hex digits: a CRC-32 for each 4096 bytes before the field | how many bytes
 * those are | "PRKA" */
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

/* `footer` is where that lies in `input`, and `tail` the end of it that is at hand. Checks the tail, and cuts off what
 * could not be checked. The caller clears `out->sums` even after a failure. */
parka_status pq_footer_sums_load(mem_pool *mem, io_input *input, io_extent footer, span *tail, pq_footer_sums *out,
                                 parka_error *err);
/* Reads and checks a part of the footer. */
parka_status pq_footer_sums_read(const pq_footer_sums *sums, io_input *input, uint64_t offset, void *into, size_t size,
                                 parka_error *err);
