/* Sorts any number of keys within a budget of memory. Those that do not fit at once are sorted in runs, which go back
 * to the spool's area and are then merged. */
#pragma once

#include "metadata/slice/sorted_keys.h"
#include "util/byte_spool.h"

/* Adds a key of at most HFILE_MAX_KEY_BYTES, and the caller's number for it. */
parka_status key_sort_add(byte_spool *keys, span key, uint32_t number, parka_error *err);

/* `key` is borrowed until the call returns. */
typedef parka_status key_sort_fn(void *context, const mdt_key *key, parka_error *err);

/* Gives the keys to `visit` in the order of their bytes, and equal ones in the order of their numbers. */
parka_status key_sort_visit(byte_spool *keys, uint64_t budget_bytes, key_sort_fn *visit, void *context,
                            parka_error *err);
