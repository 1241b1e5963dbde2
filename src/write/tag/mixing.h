/* Joins the inputs of a write's partitions into one, for keys that have to be tagged across the whole table. Of two
 * rows of a key that tie, the later wins, so the rows are put back in the order in which they came. */
#pragma once

#include "write/staged_input.h"

/* Notes the number of the input that each of `count` rows went to, if their order may come to matter. */
parka_status mixing_note_rows(staged_input *staged, const uint32_t *inputs, size_t count, parka_error *err);

/* Moves every row to the input of the path "", in the order in which they came, and sets KEY_SCOPE_TABLE. */
parka_status mixing_join_inputs(staged_input *staged, parka_error *err);
