/* Drops a table (table/ending.h). Unless it is purged, it first gets a second home in the folder .dropped beside it,
 * where it is a whole table with all its history. Locally its files are linked there, and on S3 copied. */
#pragma once

#include "commit/locked_table.h"

/* Appends to `out_kept_uri` where the table is now, unless it was purged. */
parka_status drop_table(parka_table *table, bool purges, const wait_policy *wait, parka_error *warning,
                        buf *out_kept_uri, parka_error *err);

/* The steps before ending_begin, for a table that quiet_enter has locked: ends its views, and sets it aside. */
parka_status drop_prepare(const locked_table *locked, bool purges, parka_error *warning, buf *out_kept_uri,
                          parka_error *err);
