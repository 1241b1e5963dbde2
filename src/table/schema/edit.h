/* Applies one of the public changes of columns to a schema whose fields are tagged (table/schema/origin.h). It checks
 * only that the change makes sense; whether the table allows the result is for service/columns/rules.h. */
#pragma once

#include "column/field.h"

/* `type` is the change's, whether that gave it as text or in Arrow. What is new lives in `a`. */
parka_status schema_edit(arena *a, const parka_column_change *change, const col_field *type, col_field *columns,
                         parka_error *err);
