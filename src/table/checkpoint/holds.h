/* A hold keeps cleaning from deleting history that a reader still needs. It has the reader's name, and the
 * completion time from which that reader has yet to read. All holds are in one file, a JSON object of names and
 * times. */
#pragma once

#include "table/config/properties.h"
#include "table/env.h"

parka_status holds_load(const tbl_env *env, arena *a, properties *out, parka_error *err);
/* Sets a hold, or ends it if `time` is NULL. The caller must have the table's lock, since a clean plans under it. */
parka_status holds_set(const tbl_env *env, const char *name, const char *time, parka_error *err);
