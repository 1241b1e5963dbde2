/* A summary of one shard of a write's keys: a bloom filter, and the least and the greatest key. It travels as two
 * spools. The filter is a series of 64-bit words, and a key sets four bits of one word. */
#pragma once

#include "write/staged_input.h"

enum { SUMMARY_FILTER, SUMMARY_BOUNDS, SUMMARY_SPOOLS };

/* Starts the spools. */
void key_summary_open(const staged_input *staged, spool out[SUMMARY_SPOOLS]);
/* Fills them from staged rows or key rows. They stay empty if there are none. */
parka_status key_summary_make(const staged_input *staged, const spool *rows, uint64_t most_bytes,
                              spool out[SUMMARY_SPOOLS], parka_error *err);

/* The summaries of all shards, in memory. Start as {.words.mem = mem, .ends.mem = mem}. */
typedef struct {
    VEC(uint64_t) words;
    VEC(size_t) ends; /* For each shard, where its filter ends in `words`. */
    col_array bounds; /* The least and the greatest key of all. Zeroed while there is none. */
} key_summaries;

/* Adds the next shard's. */
parka_status key_summaries_add(key_summaries *all, const spool summary[SUMMARY_SPOOLS], parka_error *err);
/* Sets a byte for each of `keys` to whether its shard may have it. */
void key_summaries_mark(const key_summaries *all, const col_array *keys, uint8_t *marks);
void key_summaries_clear(key_summaries *all);
