/* What a Parquet file's footer tells the formats: its rows, statistics and partition values. */
#pragma once

#include "publish/version.h"
#include "read/slice/data_file.h"

/* Whether every reader of `formats` gets the table's values from the file as it is, by name or by field id. */
bool pub_file_fits(const data_file *file, const pub_schema *schema, pub_formats formats);

/* Fills the size, rows, statistics and partition values of `out`. Adds to `*inexact_columns` a bit for each partition
 * column, by its place among those, that has several values in the file, or an empty string. */
parka_status pub_file_describe(const data_file *file, const pub_schema *schema, arena *a, pub_file *out,
                               uint64_t *inexact_columns, parka_error *err);
