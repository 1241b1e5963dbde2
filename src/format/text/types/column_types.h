/* Parses the file option column-types, such as "zip:string,fare:decimal(9,2)". */
#pragma once

#include "column/field.h"

/* Adds the columns that `list` names to the children of `declared`. Cuts `list`, which has to live as long as `a`. */
parka_status text_parse_column_types(arena *a, char *list, col_field *declared, parka_error *err);
