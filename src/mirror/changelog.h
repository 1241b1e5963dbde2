/* A changelog is an append-only table beside a copy, with a row for each change that the stream brought.
 *
 * Its rows hold the values as maps from a column's name to PostgreSQL's text. So its own columns never change, and it
 * takes any change as it came, whatever is altered in the source and even while the copy cannot follow. */
#pragma once

#include "mirror/mirror.h"

/* Brings the table's changelog to `position`, if the mirror keeps any. It may stop the table, which is no failure. */
parka_status changelog_append(mirror *m, mirror_table *table, pg_lsn position, parka_error *err);
