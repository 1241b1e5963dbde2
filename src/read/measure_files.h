/* Measures the values that a table holds, before a column widens to a type that cannot hold every value of its old one.
 * Superseded files count too, since change queries read them in the newest schema. */
#pragma once

#include "table/context.h"
#include "table/files/view.h"

/* `columns` begins with the table's own, and has fields that are marked for column/cast/measure.h. */
parka_status measure_files(const read_context *context, const tbl_view *view, col_field *columns, parka_error *err);
