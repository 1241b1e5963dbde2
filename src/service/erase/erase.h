/* Erasure deletes the rows that match a filter, and then removes every file that has any trace of them.
 *
 *   1. Plan: search every file on storage, and stop if a hold, a savepoint or a pending instant is in the way.
 *   2. Commit a delete that writes a new base file for each file group whose latest slice is affected. Plan again.
 *   3. Under the lock, remove the keys from the tombstones, and request one clean of all the affected files.
 *   4. Remove the caches of keys. Rebuild the metadata table, and remove its old files.
 *
 * Nothing records that an erasure is under way, because the filter itself contains what has to be erased. A run that
 * follows a crash finds its work as the first run did, by searching the old files. So those files are removed only
 * after every step that depends on them, and all in one clean. */
#pragma once

#include "util/buf.h"

/* Appends the report that parka.h describes. */
parka_status erase_rows(parka_table *table, const char *filter, const parka_erase_options *options, buf *report,
                        parka_error *err);
