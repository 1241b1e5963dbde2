/* Reads all the rows of a slice into one sparse batch, which has exactly the selected columns.
 *
 * Under shards_run it gives the rows of the current shard. The key's columns must then be among the selected ones,
 * and each shard must ask for the same slice and the same commits. */
#pragma once

#include "read/slice/reader.h"

/* The caller clears `out` even after a failure. */
parka_status slice_read_selected(const read_context *context, const view_slice *slice, const read_selection *selection,
                                 const keymap *only, col_array *out, parka_error *err);

static inline parka_status slice_read_all(const read_context *context, const view_slice *slice, const col_set *columns,
                                          const keymap *only, col_array *out, parka_error *err) {
    return slice_read_selected(context, slice, &(read_selection){.columns = *columns}, only, out, err);
}
