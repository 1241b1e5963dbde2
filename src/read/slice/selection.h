/* Which rows and columns a reader wants, and what statistics and partition paths rule out. */
#pragma once

#include "expr/expr.h"
#include "read/slice/data_file.h"

typedef struct {
    col_set columns;
    const expr *filter; /* Bound to the full schema, or NULL. */
    col_set filter_columns;
    const keymap *commits;        /* Only rows that these instants wrote, numbered in rising order; NULL for any. */
    const keymap *keys;           /* Only the rows of these keys, for whoever opens the slices; NULL for any. */
    const keymap *formatted_keys; /* The same where the stored keys cannot be foretold: each row's is formatted anew. */
    const keymap *exact_keys; /* Fingerprints of the wanted keys, if one may have an alias (table/keygen/aliases.h). */
} read_selection;

/* Appends to `ranges` the row_ranges of a base file that may hold selected rows, each the size of a batch. */
parka_status selection_plan_base(const read_selection *selection, const data_file *base, buf *ranges, parka_error *err);
parka_status selection_allows_partition(const expr *filter, const read_context *context, const char *partition,
                                        bool *out, parka_error *err);

/* Marks the rows of a sparse batch that pass `filter`, which is bound to the batch's schema. */
parka_status selection_mark(const expr *filter, const col_array *sparse, uint8_t *marks, parka_error *err);
