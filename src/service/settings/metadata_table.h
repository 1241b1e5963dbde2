/* The metadata table across a change of version. It has a version and a timeline of its own, which cannot change in the
 * same step as the table's. So it is dropped before that step, and built anew after it. The caller holds the lock. */
#pragma once

#include "commit/locked_table.h"

typedef struct {
    mdt_indexes indexes;
    properties options_before; /* The stored options that were set to ask for them, with "" for none. */
} dropped_metadata;

/* Stores the options that ask for the indexes, so that after a crash the next write builds them. Refreshes `locked`. */
parka_status metadata_table_drop(locked_table *locked, const tbl_config *next, arena *a, dropped_metadata *out,
                                 parka_error *err);
/* Also builds any that the table's options ask for, as after a crash. */
parka_status metadata_table_bring_back(locked_table *locked, const dropped_metadata *dropped, parka_error *err);
