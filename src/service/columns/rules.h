/* Compares a table's columns with an edited copy whose fields are tagged (table/schema/origin.h): whether the table
 * allows the change, and what it takes. */
#pragma once

#include "table/schema/schema.h"

typedef struct {
    bool needs_history; /* Older files could not be read rightly by their names and types alone. */
    bool retypes;       /* Stored values have to be converted. */
} columns_difference;

/* PARKA_UNSUPPORTED for a change of a column that the table's layout rests on, and PARKA_SCHEMA_MISMATCH for a type
 * that Hudi does not promote to. */
parka_status columns_compare(const tbl_config *config, const col_field *before, const col_field *after,
                             columns_difference *out, parka_error *err);
