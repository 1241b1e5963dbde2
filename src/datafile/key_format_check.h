/* Checks, before a write, that parka formats keys and partition paths as the table's stored rows have them. Hudi's
 * properties do not record every option that bears on this, so a stored row is formatted again and compared. */
#pragma once

#include "table/keygen/record_key.h"

/* PARKA_UNSUPPORTED if our rows would not meet the stored ones. May correct `keys->names_in_keys`. */
parka_status key_format_check(const tbl_state *state, const tbl_schema *schema, tbl_keys *keys, parka_error *err);
