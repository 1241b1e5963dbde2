/* Checks a request for a secondary index against the table. */
#pragma once

#include "metadata/layout.h"
#include "table/config/index_choice.h"

/* Gives the definition of an index that the user calls `name`, or says why the table cannot have it. `keys` is the
 * index that finds the table's keys. Sets `*out_makes_keys_global` if the record index that comes with it will make
 * keys unique across partitions, which they need not be now. */
parka_status new_index_define(const tbl_state *state, const tbl_index *keys, const char *name, const char *column,
                              arena *a, mdt_definition *out, bool *out_makes_keys_global, parka_error *err);
