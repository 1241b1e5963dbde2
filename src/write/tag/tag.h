/* Tags the rows of one partition, or of the table: each becomes an edit of the file group that has its key, or a new
 * row, or is dropped as late. The steps are dedupe.h, find.h, decide.h and route.h, in that order. */
#pragma once

#include "write/write_plan.h"

parka_status tag_partition(const write_plan *plan, write_partition *partition, parka_error *err);
/* All partitions at once, for KEY_SCOPE_TABLE. */
parka_status tag_table(write_plan *plan, parka_error *err);
