/* A change of type that Spark cannot follow. With its default settings it refuses a file in which a nested type is
 * another than the table's, and does so by the footer, even if the file has no rows. */
#pragma once

#include "column/field.h"

/* Whether a nested column changed in a way that Hudi's own promotions do not cover. Columns are paired by position. */
bool schema_retypes_nested(const col_field *before, const col_field *after);
