/* Before a column widens to a type that cannot hold every value of its old type, this checks which values the table
 * really has. Superseded files count too, since change queries read them in the newest schema. */
#pragma once

#include "table/context.h"
#include "table/files/view.h"

/* The children of `columns` start with the table's own columns. Those that column/cast/measure.h has marked are
 * measured. */
parka_status measure_files(const read_context *context, const tbl_view *view, col_field *columns, parka_error *err);
