/* What a table's properties do not say, and its files do: how another engine formatted its keys and placed them. */
#pragma once

#include "table/keygen/record_key.h"

/* PARKA_UNSUPPORTED if our rows would not meet the stored ones. May correct `keys->names_in_keys`. */
parka_status key_format_check(const tbl_state *state, const tbl_schema *schema, tbl_keys *keys, parka_error *err);
