/* Writes a file group's next base file: the rows of its latest slice, with the write's edits applied. */
#pragma once

#include "datafile/base_writer.h"
#include "write/write_plan.h"

/* It may also append the first rows of `inserts`, which are staged rows or NULL. `taken` gets how many. */
parka_status apply_to_base_file(const staged_input *staged, base_file *file, const write_file_group *file_group,
                                const col_array *inserts, size_t *taken, parka_error *err);
