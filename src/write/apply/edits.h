/* Reads back the edits that tagging spooled for a file group. write/staged_input.h has the layout of an edit. */
#pragma once

#include "write/write_plan.h"

static inline const uint32_t *edits_column(const col_array *edits, size_t column) {
    return COL_VALUES(&edits->children[edits->num_children - EDIT_COLUMNS + column], uint32_t);
}

typedef parka_status edits_fn(void *context, const col_array *edits, parka_error *err);
parka_status edits_visit(const write_file_group *file_group, edits_fn *fn, void *context, parka_error *err);

/* Appends those `edits` that are puts to `out`, as staged rows, and starts it if it is zeroed. */
parka_status edits_append_puts(const staged_input *staged, const col_array *edits, col_array *out, parka_error *err);
