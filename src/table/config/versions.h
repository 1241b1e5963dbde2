/* What hoodie.properties says differently in table versions 6, 8 and 9.
 *
 * Follows Hudi's upgrade and downgrade handlers, except where they would change which row wins a merge. Hudi gives a
 * merge-on-read table of version 6 event time ordering whatever its payload, and drops a partial update mode that no
 * payload stood for. Here the table keeps its meaning, or the change is refused. */
#pragma once

#include "table/config/config.h"

/* Rewrites `props`, which are those of the table `now`, for another version. */
parka_status version_reformat(const tbl_config *now, int version, properties *props, parka_error *err);

/* PARKA_UNSUPPORTED if the table would merge its rows differently in its `next` version. */
parka_status version_check_meaning(const tbl_config *now, const tbl_config *next, parka_error *err);
