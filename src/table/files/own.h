/* The files in a table's folder that are the table's own: all of .hoodie, and in each partition its metadata file and
 * the files with Hudi's names. A nested table, a user's file and whatever a symbolic link leads to are not.
 *
 * These go by listings alone, so they also work on a table that is half removed. The caller holds the table's lock. */
#pragma once

#include "table/env.h"

/* Removes them, but for hoodie.properties, the lock, and the `spared` files and folders. The instants in
 * `timeline_folder` go first, and of those the oldest, which is how a reader notices (table/state.c). */
parka_status own_files_remove(const tbl_env *env, store_lease *lock, const char *timeline_folder, text_list spared,
                              parka_error *err);

/* Copies those of the table in the folder `from` of `s` to the folder `to`, but for hoodie.properties and what belongs
 * to running processes. Either folder may be the root. */
parka_status own_files_copy(mem_pool *mem, store *s, const char *from, const char *to, parka_error *err);
