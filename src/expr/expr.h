/* Filters on rows. A filter is parsed from SQL text against a schema, and follows SQL's three-valued logic. It can
 * select the rows of a batch, or tell from statistics that no row can pass. It never changes once parsed, so threads
 * may share it. */
#pragma once

#include "column/array.h"

typedef struct expr expr;

/* Comparisons, [NOT] IN, BETWEEN and LIKE, IS [NOT] NULL, TRUE or FALSE, AND, OR and NOT, over columns (dotted for
 * struct members) and literals. A literal takes its column's type, exactly. NaN equals itself and is greater than every
 * number, as in Spark, and a backslash escapes in a pattern unless ESCAPE says otherwise. Names may be in backticks or
 * double quotes. Bad text, an unknown column or a literal of the wrong type is PARKA_BAD_INPUT. `schema` must outlive
 * the result. */
parka_status expr_parse(mem_pool *mem, const char *text, const col_field *schema, expr **out, parka_error *err);
void expr_free(expr *filter);

/* Whether the filter looks at the schema's top-level `column`. */
bool expr_uses(const expr *filter, size_t column);

/* Sets `keep[row]` to 1 where the filter is true, else 0. `columns` has an entry for each of the schema's columns, and
 * those that the filter uses point at arrays of `rows` rows. */
void expr_select(const expr *filter, const col_array *const *columns, size_t rows, uint8_t *keep);

/* Sets `pinned` if the filter lets only a list of values of `field` pass, as "id IN (1, 2)" does. `field` is a string,
 * integer or floating-point number of the schema. Appends those values to `out`, which may also get repeats and values
 * that cannot pass. */
parka_status expr_pinned_values(const expr *filter, const col_field *field, col_array *out, bool *pinned,
                                parka_error *err);

/* What is known of one column over some rows. Zeroed, it says nothing. */
typedef struct {
    const col_array *min, *max; /* Of the column's type; `row` holds the bounds. NULL, or a null there, if unknown. */
    size_t row;
    bool no_nulls, all_null;
} expr_bounds;

/* False only if no row within `bounds` (an entry for each of the schema's columns) can pass. Bounds need not be tight,
 * and floating-point ones say nothing of NaN. */
bool expr_may_match(const expr *filter, const expr_bounds *bounds);
