/* Before a column's type changes: checks that every value in the live files can be read as the new type, and that it
 * then is the value that the column has now. Nothing is rewritten, so one bad value would fail every later query. */
#pragma once

#include "datafile/target.h"

/* `target` has the new schema, and `tagged` its columns with their origins. `checked`, unless NULL, is an earlier state
 * with the same columns that has passed, so that only the file groups which changed since are looked at.
 * PARKA_SCHEMA_MISMATCH names the column and the value. */
parka_status stored_values_check(write_target *target, const col_field *tagged, const tbl_state *checked,
                                 parka_error *err);
