/* A constraint is stored as text that names its columns, so it cannot follow a change of one. */
#pragma once

#include "column/field.h"
#include "table/config/config.h"

/* PARKA_BAD_INPUT, with the constraint's name, if the tagged `after` renames or drops a column that one reads, or gives
 * it a type in which the condition may come out otherwise. */
parka_status columns_check_constraints(const tbl_config *config, const col_field *before, const col_field *after,
                                       arena *a, parka_error *err);
