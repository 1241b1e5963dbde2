/* Erasure deletes the rows that match a filter, and then removes every file that holds anything of them.
 *
 *   1. Plan: search every file on storage, and stop if a hold, a savepoint or a pending instant is in the way.
 *   2. Commit a delete that gives each file group whose latest slice is affected a new base file. Plan again.
 *   3. Under the lock, strike the keys from the tombstones, and request one clean of all affected files.
 *   4. Build the metadata table anew, and remove its old files.
 *
 * Nothing records an erasure, since the filter is itself what has to go. A run that follows a crash finds its work as
 * the first did, in the old files, so those go after all that depends on them, and together. */
#pragma once

#include "util/buf.h"

/* Appends the report that parka.h describes. */
parka_status erase_rows(parka_table *table, const char *filter, const parka_erase_options *options, buf *report,
                        parka_error *err);
