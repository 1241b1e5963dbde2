/* A write's absent keys are those that it did not find live where it looked: its new rows, and its deletes of nothing.
 *
 * The write is right only if those keys are nowhere else either. So they are looked for again: in the other partitions,
 * if the table's key is table-wide, and in the file groups that other writers changed meanwhile. */
#pragma once

#include "write/tag/find.h"

/* Adds the search's absent keys to the first partition of its scope. */
parka_status absent_collect(const key_search *search, parka_error *err);

typedef struct {
    const char *partition; /* Where the keys were looked for. */
    const spool *keys;     /* Key rows or staged rows. */
} absent_set;

typedef struct {
    const write_plan *plan;
    const read_context *reader; /* Of the slices. */
    size_t num_sets, num_slices;
    const absent_set *sets;
    const view_slice *slices;
    /* If set, only a key that crosses partitions counts: one that is in the sets twice, or in a slice of another
     * partition than its set's. Otherwise any trace of a key in any of the slices counts. */
    bool crossing;
    /* If set, these rows stand in for the slices (write/tag/stored_keys.h), which then need no files. */
    const spool *stored_keys;
} absent_search;

parka_status absent_find(const absent_search *search, bool *out_found, parka_error *err);

/* Runs a search: by absent_find, or in the processes that hold the keys. */
typedef parka_status absent_find_fn(void *context, const absent_search *search, bool *out_found, parka_error *err);
typedef struct {
    absent_find_fn *find;
    void *context;
} absent_finder;

/* For a write that has tagged each partition by itself: whether any absent key crosses partitions. */
parka_status absent_keys_cross(write_plan *plan, absent_finder finder, bool *out, parka_error *err);

/* Whether any of `file_groups`, as they are in `state`, has a key that the write found absent there. */
parka_status absent_keys_appeared(const write_plan *plan, absent_finder finder, const tbl_state *state,
                                  tl_file_group_ids file_groups, bool *out, parka_error *err);

/* How many keys the write found absent that may now be in the partition. */
uint64_t absent_count(const write_plan *plan, const char *partition);
