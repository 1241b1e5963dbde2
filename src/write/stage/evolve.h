/* The table's schema as of a write: the stored one, grown to take the input. column/cast/cast.h has the rules for
 * types. */
#pragma once

#include "write/staged_input.h"

/* Sets the target's schema. The names of `input` have been bound. It may read the table's files. */
parka_status evolve_schema(staged_input *staged, const col_field *input, parka_error *err);

/* Older engines and the views would show a vector as bytes, and Hudi cannot read one in a schema history. */
bool evolve_takes_vectors(const write_target *target);
