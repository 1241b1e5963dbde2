/* Hudi 0.x folds logs by the ordering field even where the later write wins against a base row. */
#pragma once

#include "write/write_plan.h"

/* Gives a new base file to each group in whose logs such a reader would prefer an older row to one of the edits. */
parka_status v6_merge_avoid_misfolds(const staged_input *staged, write_partition *partition, parka_error *err);
