/* Commits a table's pending changes to its copy. */
#pragma once

#include "mirror/mirror.h"

/* Brings the copy to `position` with one commit, or makes none if nothing has changed. It may leave the table to be
 * copied again, or stop it, which is no failure. */
parka_status apply_changes(mirror *m, mirror_table *table, pg_lsn position, parka_error *err);
