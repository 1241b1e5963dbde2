/* Keeps a log from being misread by Hudi 0.x. In a table where the later write should win, that reader still merges
 * logs with each other by the ordering field. */
#pragma once

#include "write/write_plan.h"

/* Gives a new base file to each file group in whose logs such a reader would prefer an older row to one of
 * the edits. */
parka_status v6_merge_avoid_misfolds(const staged_input *staged, write_partition *partition, parka_error *err);
