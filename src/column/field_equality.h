/* Compares fields more strictly than col_same_type does. */
#pragma once

#include "column/field.h"

/* Equal at every depth in every member but `values`. */
bool col_field_equals(const col_field *a, const col_field *b);
