/* Finds the schema that can hold the rows of several Parquet input files whose types differ. */
#pragma once

#include "column/field.h"

/* Grows `into`, a copy that is the caller's own, until it can also hold the values of `other`: a wider number, a finer
 * unit, nulls. Struct members match by name. PARKA_BAD_INPUT names a column that only one has, or whose types clash. */
parka_status common_type(arena *a, col_field *into, const col_field *other, parka_error *err);
