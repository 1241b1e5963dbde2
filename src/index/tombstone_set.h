/* All the tombstones of one state of a table. The latest commit lists the files that hold them, and a set opens those
 * files and searches them as one. */
#pragma once

#include "index/tombstone_file.h"
#include "table/files/tombstone_list.h"

typedef struct {
    const tbl_env *env;
    tombstone_list list;
    tombstone_file *files; /* One for each run of the list. */
} tombstone_set;

/* PARKA_HISTORY_CLEANED if a file has expired since the list was read. The caller closes `out` even after a failure.
 * The list is borrowed. */
parka_status tombstone_set_open(const tbl_env *env, const tombstone_list *list, tombstone_set *out, parka_error *err);
void tombstone_set_close(tombstone_set *set);

/* Each of `wanted` has a key and a place, and gets the rest from the entry that decides, with its ordering value in
 * `a`. Its time stays 0 if there is none. Threads may search together. */
parka_status tombstone_set_find(const tombstone_set *set, tombstone *wanted, size_t count, arena *a, parka_error *err);

/* Visits those entries of the set's first `num_files` files that are in the range, and have not expired or been
 * cleared. */
parka_status tombstone_set_scan(const tombstone_set *set, size_t num_files, uint64_t least, uint64_t most,
                                tombstone_fn *visit, void *context, parka_error *err);
