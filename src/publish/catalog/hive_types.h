/* A column as Hive and as Spark name it. The types are those of Hudi's HiveSchemaUtil and SparkSchemaUtils, with Hive's
 * `timestamp` for a timestamp. Each function gives NULL when out of memory. */
#pragma once

#include "column/field.h"
#include "util/encoding/json.h"

/* In lower case, as a catalog stores them. */
const char *hive_name(arena *a, const char *name);
const char *hive_type(arena *a, const col_field *field);

/* A StructField. */
json_t *spark_field(const col_field *field);
