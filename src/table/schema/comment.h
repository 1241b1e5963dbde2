/* A column's comment, which is the `doc` of its field in the Avro schema. */
#pragma once

#include <jansson.h>

#include "column/field.h"

/* Gives a new JSON string, or JSON's null for a field without a comment. NULL when out of memory. */
json_t *comment_of(const col_field *field);
/* A NULL or empty `text` takes the comment away. */
parka_status comment_set(arena *a, col_field *field, const char *text, parka_error *err);
/* Whether two schemas of the same type also say the same of each field. It may err towards false. */
bool comments_agree(const col_field *a, const col_field *b);
