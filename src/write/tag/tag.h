/* Decides the fate of each row of a partition: an edit of the file group that has its key, an insert, or late. */
#pragma once

#include "write/write_plan.h"

parka_status tag_partition(const write_plan *plan, write_partition *partition, parka_error *err);
/* All partitions at once, for KEY_SCOPE_TABLE. */
parka_status tag_table(write_plan *plan, parka_error *err);
