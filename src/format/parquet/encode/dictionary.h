/* Builds the dictionary of a leaf: it gives each value a code, which is the number of its entry, and adds an entry for
 * each new value. Entries are only added, so a code keeps its meaning. */
#pragma once

#include "format/parquet/encode/shred.h"

/* A reader holds a column's whole dictionary, so one that outgrows this is given up. */
#define PQ_DICTIONARY_BYTES ((size_t)2 << 20)

/* What stands for an entry in comparisons. A value of 4, 8 or 16 bytes is its own key, and so is a shorter string, with
 * its size in the last byte. A longer value has its hash as its key, and has to be compared as well. */
typedef struct {
    uint64_t low, high;
} pq_entry_key;

typedef struct {
    col_array entries;      /* May be replaced or filled from outside before the first look-up. */
    VEC(pq_entry_key) keys; /* One for each entry. */
    vec_u32 slots;          /* Open addressing: a code plus one, or 0. */
    unsigned shift;         /* Turns a hash into a slot. */
} pq_dictionary_builder;

parka_status pq_builder_init(mem_pool *mem, const col_field *field, pq_dictionary_builder *out, parka_error *err);
void pq_builder_clear(pq_dictionary_builder *builder);

/* Fills `codes`, and adds the values that are new. */
parka_status pq_builder_encode(pq_dictionary_builder *builder, const pq_dense *values, uint32_t *codes,
                               parka_error *err);
