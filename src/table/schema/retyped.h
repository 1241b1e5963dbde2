/* The changes of type after which older files mislead Spark. With its default settings it refuses a file in which a
 * nested type is another than the table's, even one with no rows. And it skips files that match where a decimal's
 * statistics are of the column's old type. */
#pragma once

#include "column/field.h"
#include "table/state.h"

bool schema_old_files_mislead_spark(const tbl_config *config, const col_field *before, const col_field *after);
