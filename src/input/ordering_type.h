/* Chooses the type of a new ordering column that has a few bad values.
 *
 * Normally a single word among numbers or times makes a new column text. In an ordering column that word would outrank
 * every good value, and the good values would then be refused for sorting wrongly. So here the majority of the values
 * decides the type, and the others become bad records. */
#pragma once

#include "column/source.h"
#include "util/text.h"

/* Whether one of the ordering columns has become text by its values alone. `table` is NULL if there is none yet. */
bool ordering_type_is_in_doubt(const col_field *table, text_list ordering, const col_field *input);

/* Reads `source` to its end. `out` gets a copy of its schema, with the types by which to read the input again. */
parka_status ordering_type_choose(arena *a, const col_field *table, text_list ordering, col_source *source,
                                  col_field *out, parka_error *err);
