/* Purges the metadata table after an erasure. Its older files may hold erased values as keys or bounds, so it is left
 * with nothing but what today's data files say. */
#pragma once

#include "commit/locked_table.h"

/* Builds the listed indexes anew, and removes their older files and the remains of unlisted ones. */
parka_status mdt_purge(const locked_table *locked, parka_error *err);
