/* Adds and drops constraints (table/constraints.h). */
#pragma once

#include "table/state.h"

parka_status constraint_add(parka_table *table, const char *name, const char *condition,
                            const parka_constraint_options *options, parka_error *err);
parka_status constraint_drop(parka_table *table, const char *name, bool if_exists, parka_error *err);

/* `column` has dots before a struct's members. Each does nothing if the column is that way already. */
parka_status constraint_set_not_null(parka_table *table, const char *column, const parka_constraint_options *options,
                                     parka_error *err);
parka_status constraint_drop_not_null(parka_table *table, const char *column, parka_error *err);
