/* Reads the whole input, and spools its rows by partition. */
#pragma once

#include "write/staged_input.h"

/* `by_meta` is as for stage_bind. */
parka_status intake_run(staged_input *staged, col_source *source, bool by_meta, parka_error *err);

/* Numbers the rows by their values in `columns`, from 0 in the order of first arrival. Null is a value of its own. */
parka_status intake_number_values(const col_array *const *columns, size_t count, uint32_t *numbers, size_t *distinct,
                                  parka_error *err);

/* Adds an empty input for the partition. */
parka_status intake_add_input(staged_input *staged, span path, write_input **out, parka_error *err);
/* The number of the partition's input, which is added if `paths`, numbered as the staged inputs are, lacks it. */
parka_status intake_find_input(staged_input *staged, keymap *paths, span path, uint32_t *out, parka_error *err);
