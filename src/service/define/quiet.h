/* Takes the lock of a table that is about to end, at a moment when nobody is writing its files. A writer that added one
 * afterwards would leave it among the next table's. */
#pragma once

#include "commit/locked_table.h"

/* As locked_table_enter. Running writes and services finish first, later writes wait, and dead ones are rolled back.
 * PARKA_CONFLICT if that takes longer than the wait for the lock. */
parka_status quiet_enter(parka_table *table, const tbl_settings *settings, locked_table *out, parka_error *err);
