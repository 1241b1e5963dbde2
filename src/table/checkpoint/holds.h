/* The holds on a table's history. Each names a reader, and the completion time from which it has yet to read.
 * They are one JSON object of names and times, which is replaced under the table's lock. */
#pragma once

#include "table/config/properties.h"
#include "table/env.h"

parka_status holds_load(const tbl_env *env, arena *a, properties *out, parka_error *err);
/* Under the lock, since a clean plans under it. A NULL `time` ends the hold. */
parka_status holds_set(const tbl_env *env, const char *name, const char *time, parka_error *err);
