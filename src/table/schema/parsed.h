/* Parses a table's Avro schema. Every operation needs it and it seldom changes, so the handle keeps the result. */
#pragma once

#include "column/field.h"
#include "table/env.h"

/* Gives a copy in `a`, which the caller may change. */
parka_status schema_parse_columns(const tbl_env *env, arena *a, const char *json, col_field *out, parka_error *err);
