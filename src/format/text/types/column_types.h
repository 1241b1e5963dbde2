/* Parses the file option column-types, such as "zip:string,fare:decimal(9,2)". */
#pragma once

#include "column/field.h"

#define TEXT_TYPE_NAMES                                                                                                \
    "boolean, int32, int64, float, double, decimal(P,S), date, timestamp, timestamptz, duration, uuid, string, binary"

/* Takes one of those. */
bool text_parse_plain_type(span text, col_field *out);

/* Adds the columns that `list` names to the children of `declared`. Cuts `list`, which has to live as long as `a`. */
parka_status text_parse_column_types(arena *a, char *list, col_field *declared, parka_error *err);
