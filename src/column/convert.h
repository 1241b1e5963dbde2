/* The part of a cast that works on values that are not nested. Private to cast.c and widen.c. */
#pragma once

#include "column/cast.h"
#include "column/path.h"

bool col_can_convert(const col_field *from, const col_field *to, col_cast_mode mode);
parka_status col_convert(col_array *array, const col_field *to, col_cast_mode mode, const col_path *path,
                         size_t *bad_row, parka_error *err);

/* The member of `other` that pairs with `parent`'s child, or COL_ABSENT. No member pairs with two. */
size_t col_matching_member(const col_field *parent, size_t child, const col_field *other);
