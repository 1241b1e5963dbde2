/* Carries out a write's plan: writes a log or a new base file for each edited file group, and new files for the new
 * rows. */
#pragma once

#include "write/write_plan.h"

/* Picks, in each partition, the small file that its new rows fill first. */
void apply_pack_small_files(write_plan *plan);
parka_status apply_write_files(const write_plan *plan, parka_error *err);

/* Whether a merge-on-read commit with new rows might rewrite the file group to place them. */
bool apply_may_pack(const write_plan *plan, const write_file_group *file_group);
