/* Decodes the hybrid of repeated and bit-packed runs that holds levels, dictionary codes and some booleans.
 *   run = varint (count << 1) | value in whole bytes,  or  varint (groups << 1 | 1) | groups of 8 packed values
 * Input and output both need MEM_SLACK after them. A read returns false when the runs are damaged or used up. */
#pragma once

#include "util/cursor.h"

typedef struct {
    span in;
    unsigned width;        /* In bits, at most 32. */
    size_t left;           /* In the current run. */
    const uint8_t *packed; /* NULL in a repeated run. */
    size_t position;       /* Among the packed values. */
    uint32_t value;        /* Of a repeated run. */
} pq_rle;

static inline pq_rle pq_rle_start(span in, unsigned width) { return (pq_rle){.in = in, .width = width}; }
/* For the values of a dictionary-encoded page, which open with their width. */
bool pq_rle_start_codes(span values, pq_rle *out);
/* For bits with no run headers, as PLAIN booleans are. */
pq_rle pq_rle_start_bits(span bits);

bool pq_rle_read(pq_rle *rle, size_t count, uint32_t *out);
bool pq_rle_read_bytes(pq_rle *rle, size_t count, uint8_t *out); /* For widths up to 8. */
bool pq_rle_skip(pq_rle *rle, size_t count);
/* Whether the next `count` values lie in one repeated run, and so all equal `rle->value`. Consumes none. */
bool pq_rle_repeats(pq_rle *rle, size_t count);
