/* Finds a definition's columns in a layout, which is how the stream described the table as it sent a change.
 *
 * A layout has names and types, but not the columns' numbers. Most are of the definition itself, and go by name. But
 * the stream lags the catalog, so for a while after a rename or a drop a layout may be from before that, or from
 * between two such. Names then say nothing. The order of columns never changes, though, so such a layout goes by place,
 * provided that only one choice of columns has its types. */
#pragma once

#include "mirror/definition.h"
#include "postgres/pgoutput.h"

/* Gives in `sent_at` the place of each of the definition's columns, or COL_ABSENT for one that was added later.
 * `commit_lsn` is that of the first change with this layout. False if the layout does not fit for certain. */
bool layout_bind(const table_definition *definition, const pg_layout *layout, pg_lsn commit_lsn, size_t *sent_at);
