/* Formats partition paths exactly as Hudi does, and reads the values back from them. Nothing else may make a path. */
#pragma once

#include "column/array.h"
#include "table/config/config.h"

#define DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"

/* Formats the path of `row` into `out`, from a column for each partition field. A value that would make an unusable or
 * unsafe folder is PARKA_BAD_INPUT. */
parka_status partition_format(const tbl_config *config, const col_array *const *columns, size_t row, buf *out,
                              parka_error *err);

/* Appends to `out` the value that `path` holds for the partition field numbered `field`. Hudi's default partition gives
 * null, though it also stands for an empty string. Sets `known` false, and appends nothing, if the path does not tell.
 */
parka_status partition_value(const tbl_config *config, const char *path, size_t field, col_array *out, bool *known,
                             parka_error *err);
