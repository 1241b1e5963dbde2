/* What the properties alone cannot tell: whether the table's keys, columns, change files, indexes and views allow a
 * change. */
#pragma once

#include "table/state.h"

/* `options` are the handle's. */
parka_status settings_check_table(const tbl_state *state, const properties *options, const tbl_config *next, arena *a,
                                  parka_error *err);
