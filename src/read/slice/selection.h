/* Which rows and columns a reader wants, and what statistics and partition paths rule out. */
#pragma once

#include "expr/expr.h"
#include "read/slice/data_file.h"

typedef struct {
    col_set columns;
    const expr *filter; /* Bound to the full schema, or NULL. */
    col_set filter_columns;
    const keymap *commits; /* Only rows that these instants wrote, numbered in rising order; NULL for any. */
    const keymap *keys;    /* Only the rows of these keys, or NULL. The caller passes them on to slice_open. */

    /* Takes the place of `keys` if we cannot tell how the table's writer formatted them. Each row's key is then
     * formatted again from its columns, and looked up here. */
    const keymap *formatted_keys;
    const keymap *exact_keys; /* Fingerprints of the wanted keys, if one may have an alias (table/keygen/aliases.h). */
} read_selection;

/* Appends to `ranges` the row_ranges of a base file that may hold selected rows, each the size of a batch. */
parka_status selection_plan_base(const read_selection *selection, const data_file *base, row_ranges *ranges,
                                 parka_error *err);
/* Sets `*out` to false if the values in the partition's path rule out `filter`, which may be NULL. */
parka_status selection_allows_partition(const expr *filter, const read_context *context, const char *partition,
                                        bool *out, parka_error *err);

/* Marks the rows of a sparse batch that pass `filter`, which is bound to the batch's schema. */
parka_status selection_mark(const expr *filter, const col_array *sparse, uint8_t *marks, parka_error *err);
