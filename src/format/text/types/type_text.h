/* Parses a type as people write it: by parka's names or by SQL's, and nested as in "list<struct<a: int32>>". */
#pragma once

#include "column/field.h"

/* Every field is nullable, but a map's keys. `out` has no name. */
parka_status text_parse_type(arena *a, span text, col_field *out, parka_error *err);
