/* The bounds in a record of statistics: how they are made from columns, merged, and turned back into values. */
#pragma once

#include "metadata/records/records.h"

/* Whether Hudi keeps statistics for the type. */
bool mdt_stats_cover(const col_field *field, bool typed);

/* The statistics of no rows. */
mdt_stats mdt_stats_empty(const col_field *field, bool typed);
/* Gives `stats`, which is of the arrays' type, these two values as bounds. Borrows their bytes. */
void mdt_stats_set_bounds(mdt_stats *stats, const col_array *min, size_t min_row, const col_array *max, size_t max_row);

/* Whether Spark could compare the bounds of the two. */
bool mdt_stats_alike(const mdt_stats *a, const mdt_stats *b);
/* Adds `more` to `stats`. Its bytes are copied into `a`, or if that is NULL borrowed. PARKA_UNSUPPORTED if their types
 * have no order in common. */
parka_status mdt_stats_widen(mdt_stats *stats, const mdt_stats *more, arena *a, parka_error *err);
/* What a key's values come to. Borrows from them. */
parka_status mdt_stats_fold(mdt_values values, mdt_stats *out, parka_error *err);

/* Appends the least and the greatest value to `pair`, but only if they are certain to bound the values of its type. */
parka_status mdt_stats_trusted_bounds(const mdt_stats *stats, col_array *pair, parka_error *err);
