/* Gives values their codes. Coding only adds entries, so a code keeps its meaning. */
#pragma once

#include "format/parquet/encode/shred.h"

#define PQ_DICTIONARY_BYTES ((size_t)2 << 20)

typedef struct {
    col_array entries; /* May be replaced or filled from outside before the first look-up. */
    buf keys;          /* What stands for each entry in comparisons. */
    buf slots;         /* Open addressing: a code plus one, or 0. */
    unsigned shift;    /* Turns a hash into a slot. */
} pq_coder;

parka_status pq_coder_init(mem_pool *mem, const col_field *field, pq_coder *out, parka_error *err);
void pq_coder_clear(pq_coder *coder);

/* Fills `codes`, and adds the values that are new. */
parka_status pq_coder_encode(pq_coder *coder, const pq_dense *values, uint32_t *codes, parka_error *err);
