/* DELTA_BINARY_PACKED integers, which also hold the lengths in the two delta encodings of strings.
 *   values per block | miniblocks per block | count | first value, then blocks of
 *   least delta | a width for each miniblock | the miniblocks, bit-packed
 * Input and output both need MEM_SLACK after them. False means damaged or used up. */
#pragma once

#include "util/cursor.h"

typedef struct {
    span in;
    size_t miniblocks, miniblock_values;
    uint64_t left; /* Values not yet read. */
    bool at_first;
    uint64_t last, least_delta;
    span widths; /* Of the block's miniblocks still to come. */
    const uint8_t *packed;
    unsigned width;
    size_t position, packed_left;
} pq_delta;

bool pq_delta_start(span in, pq_delta *out);
bool pq_delta_read32(pq_delta *delta, size_t count, uint32_t *out);
bool pq_delta_read64(pq_delta *delta, size_t count, uint64_t *out);
/* Finds the bytes that follow the last value, without decoding any. */
bool pq_delta_rest(const pq_delta *delta, span *rest);
