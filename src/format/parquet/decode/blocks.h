/* Decoders for strings and dictionary codes, and what they share. Each call decodes one block of a page's values, which
 * is at most PQ_BLOCK of them. It appends those that `keep` marks, or all if `keep` is NULL. */
#pragma once

#include "format/parquet/decode/kernels.h"
#include "format/parquet/decode/values.h"

/* The length of an array that holds a block of items of any size, and MEM_SLACK after them. */
#define PQ_BLOCK_ROOM (PQ_BLOCK + MEM_SLACK)

/* For PLAIN byte arrays and the two delta encodings. `ends` gets, for each string, the size of `bytes` after it. */
parka_status pq_strings_read(pq_values *values, size_t count, const uint8_t *keep, buf *bytes, buf *ends,
                             parka_error *err);

parka_status pq_dictionary_read(pq_values *values, size_t count, const uint8_t *keep, col_array *out, parka_error *err);

/* Fails if the output may not grow to `bytes`. */
parka_status pq_values_check_budget(pq_values *values, size_t bytes, parka_error *err);

/* Makes room for `count` more strings of `size` bytes in all. */
parka_status pq_sink_open(pq_values *values, buf *bytes, buf *ends, size_t size, size_t count, pq_string_sink *out,
                          parka_error *err);

static inline void pq_sink_close(const pq_string_sink *sink, buf *bytes, buf *ends) {
    bytes->size = sink->size;
    ends->size = (size_t)((uint8_t *)sink->ends - ends->data);
}

/* Both sides need MEM_SLACK. Moves of a fixed size cost less than a branch on a size that varies. */
static inline void pq_copy_string(uint8_t *into, const uint8_t *from, size_t size) {
    size_t second = size > MEM_SLACK ? MEM_SLACK : 0;
    memcpy(into, from, MEM_SLACK);
    memcpy(into + second, from + second, MEM_SLACK / 2);
    if (size > MEM_SLACK + MEM_SLACK / 2) memcpy(into, from, size);
}

static inline parka_status pq_values_damaged(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the page's values are damaged or too few");
}
