/* The bounds in a record of statistics: how they are made from columns, merged, and turned back into values. */
#pragma once

#include "metadata/records/records.h"

/* Whether Hudi keeps statistics for the type. */
bool mdt_stats_cover(const col_field *field, bool typed);

/* The record that holds a bound of the type. */
mdt_wrapper mdt_stats_wrapper(const col_field *field, bool typed);
/* The statistics of no rows. */
mdt_stats mdt_stats_empty(const col_field *field, bool typed);
/* Gives `stats`, which is of the arrays' type, these two values as bounds. Borrows their bytes. */
void mdt_stats_set_bounds(mdt_stats *stats, const col_array *min, size_t min_row, const col_array *max, size_t max_row);

/* The statistics of an array, from which they borrow. */
mdt_stats mdt_stats_of_values(const col_array *values, bool typed);

/* Whether Spark could compare the bounds of the two. */
bool mdt_stats_alike(const mdt_stats *a, const mdt_stats *b);
/* Adds `more` to `stats`. Its bytes are copied into `a`, or if that is NULL borrowed. PARKA_UNSUPPORTED if their types
 * have no order in common. */
parka_status mdt_stats_widen(mdt_stats *stats, const mdt_stats *more, arena *a, parka_error *err);
/* What a key's values come to. Borrows from them. */
parka_status mdt_stats_fold(mdt_values values, mdt_stats *out, parka_error *err);

/* Whether a column's stored bounds are meant to hold all its values; see mdt_stats_trusted_bounds. */
bool mdt_stats_can_be_checked(const mdt_stats *stats, const col_field *field);
/* Whether the bounds of `stored` leave out some of those of `actual`. False too if the two cannot be compared. */
bool mdt_stats_fall_short(const mdt_stats *stored, const mdt_stats *actual);

/* Appends the least and the greatest value to `pair`, but only if they are certain to bound the values of its type. */
parka_status mdt_stats_trusted_bounds(const mdt_stats *stats, col_array *pair, parka_error *err);
