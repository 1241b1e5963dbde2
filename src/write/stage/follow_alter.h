/* Takes a write's staged rows across a change of the table's columns that was committed meanwhile.
 *
 * The rows were given for the old columns, so they get what the stored rows got: a renamed column's values go under its
 * new name, a dropped column's are left out, and a retyped column's are converted. */
#pragma once

#include "column/source.h"
#include "datafile/target.h"

/* `*rows` were staged for `old`, and are replaced by a source for `now` that owns them. It may be NULL, if the rows
 * cannot be had as a stream. PARKA_CONFLICT if they cannot follow. */
parka_status follow_alter(const write_target *old, write_target *now, col_source **rows, parka_error *err);
