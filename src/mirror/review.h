/* Keeps the mirror's tables, and its publication, in step with the catalog.
 *
 * A round reviews after it has received its changes, and before it commits them. The catalog is then at least as new as
 * those changes, so no change is applied to a copy that an earlier ALTER TABLE has made wrong. */
#pragma once

#include "mirror/mirror.h"

/* Gives each table its phase and definition. Costs one query if the catalog is unchanged. */
parka_status review_tables(mirror *m, parka_error *err);

/* Before a first start changes anything: appends to `faults` what the user has to mend in the tables that the options
 * choose, each with a line feed after it. It is a failure if no table could be mirrored. */
parka_status review_first_start(mirror *m, buf *faults, parka_error *err);

/* Makes the definition that the table would get now, or gives NULL if the catalog has no such table to mirror. */
parka_status review_define(mirror *m, const mirror_table *table, table_definition **out, parka_error *err);
/* Reads the catalog again, and says whether the table is still exactly as it was defined. */
parka_status review_is_untouched(mirror *m, const mirror_table *table, bool *out, parka_error *err);
