/* Durations as ISO 8601 text. A day is 24 hours. Months and years have no fixed length, so they are not taken. */
#pragma once

#include "column/field.h"

/* As in "P1DT2H30.5S", "-PT0.000001S" and "PT0S". */
void duration_format(buf *out, int64_t ticks, col_unit unit);
/* Also takes weeks, and a part that overflows into the next, as "PT90M" does. */
bool duration_parse(span text, __int128 *out_nanos);
