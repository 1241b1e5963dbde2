/* Reads the rows of an index, merged across base file and logs: either some keys, or all the keys of a file group. */
#pragma once

#include "metadata/records/records.h"
#include "metadata/snapshot.h"

/* The values are borrowed for the call. */
typedef parka_status mdt_found_fn(void *context, size_t row, mdt_values values, parka_error *err);
typedef parka_status mdt_row_fn(void *context, span key, mdt_values values, parka_error *err);

/* Calls `found` for each row of `keys`, a string array, that the file groups have. With a `pool`, the calls come from
 * several threads. From a record index or a secondary one, `found` gets only the newest value. */
parka_status mdt_find_in(const mdt_snapshot *snapshot, const mdt_file_groups *groups, const col_array *keys,
                         thread_pool *pool, mdt_found_fn *found, void *context, parka_error *err);

/* The same for an index that is not named. */
static inline parka_status mdt_find(const mdt_snapshot *snapshot, mdt_index index, const col_array *keys,
                                    thread_pool *pool, mdt_found_fn *found, void *context, parka_error *err) {
    return mdt_find_in(snapshot, &snapshot->groups[index], keys, pool, found, context, err);
}

/* Calls `visit`, from the pool's threads, for each key of a secondary index that starts with one of the `prefixes`.
 * Those are made by mdt_secondary_prefix. Spark's files may also yield a key that was deleted. */
parka_status mdt_find_prefixes(const mdt_snapshot *snapshot, const mdt_file_groups *groups, const col_array *prefixes,
                               thread_pool *pool, mdt_row_fn *visit, void *context, parka_error *err);

/* Calls `visit` for each key of the file group, in rising order. */
parka_status mdt_scan(const mdt_snapshot *snapshot, const mdt_file_group *file_group, mdt_row_fn *visit, void *context,
                      parka_error *err);
