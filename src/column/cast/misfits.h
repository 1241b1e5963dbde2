/* A change of type checks only the live files, so older ones may hold values that the new type cannot take. */
#pragma once

#include "column/batch.h"

/* Makes those values null, at any depth, that col_cast would refuse as stored ones. The array keeps its type. A type
 * that cannot be converted at all is left for col_cast to refuse. */
parka_status col_null_misfits(col_array *array, const col_field *to, parka_error *err);

/* Makes null the members of a struct whose type in `to` is another, unless they are `wanted`, so that a cast does not
 * fail over them. The set numbers the members of `to` from `first`. */
parka_status col_null_unwanted(col_array *array, const col_field *to, const col_set *wanted, size_t first,
                               parka_error *err);
