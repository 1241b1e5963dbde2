/* Refuses an ordering column of text that would order rows wrongly.
 *
 * Text is compared by its bytes, so "10" loses to "9", and "10/13/24" to "9/30/24": the newer row would be dropped as
 * late. Where the type of an ordering column was inferred, text that reads as a number or a time must therefore have a
 * form that sorts rightly, and always the same one: numbers of one width, or ISO 8601 in one zone. The table remembers
 * the form of the first such value. */
#pragma once

#include "column/array.h"

/* `field` is the table's, and gets its form in `a` if it has none yet. */
parka_status ordering_text_check(arena *a, col_field *field, const col_array *values, size_t *bad_row,
                                 parka_error *err);
