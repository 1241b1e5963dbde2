/* Carries a file group's rows into its next base file, with its edits. */
#pragma once

#include "datafile/base_writer.h"
#include "write/write_plan.h"

/* May also add the first of the staged `inserts`, which may be NULL, and gives how many in `taken`. */
parka_status apply_to_base_file(const staged_input *staged, base_file *file, const write_group *group,
                                const col_array *inserts, size_t *taken, parka_error *err);
