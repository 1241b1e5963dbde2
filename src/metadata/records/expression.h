/* The functions of Spark's expression indexes, as far as parka can compute them exactly.
 *
 * Many cannot be: they depend on the time zone or the locale of the session that asks, or on Java's patterns. Where a
 * file has such a value, its statistics are open: they bound every value of the type, so Spark always reads the file.
 * To leave the statistics out would not do, since Spark makes a partition's bounds from those of its files. */
#pragma once

#include "metadata/records/records.h"

/* Whether it is one of the functions that Hudi 1.2 has, so that at least the type of its values is known. */
bool mdt_expression_is_known(const mdt_definition *index);

/* The type of the values that the function makes of a `column`, or NULL if that can have no statistics. */
const col_field *mdt_expression_type(const mdt_definition *index, const col_field *column);

/* Appends the function's value for each row of `column` that is not null to `out`, an array of that type. Sets
 * `*out_is_exact` to false, and may stop, unless each is certain to be Spark's. */
parka_status mdt_expression_apply(const mdt_definition *index, const col_array *column, col_array *out,
                                  bool *out_is_exact, parka_error *err);

/* Statistics that rule out no value of the type. */
mdt_stats mdt_expression_open_stats(const col_field *type, bool typed);
