/* The part of a cast that works on values that are not nested. Private to cast.c and widen.c. */
#pragma once

#include "column/cast/cast.h"
#include "column/path.h"

/* Converts the keys of an input's map to text, since the keys of a table's maps are strings. */
parka_status col_convert_key(col_array *keys, const col_field *to, parka_error *err);
bool col_can_convert(const col_field *from, const col_field *to, col_cast_mode mode);
parka_status col_convert(col_array *array, const col_field *to, col_cast_mode mode, const col_path *path,
                         size_t *bad_row, parka_error *err);
